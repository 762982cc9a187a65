#include "scheduler/batching/lower_bounds.h"

#include <algorithm>
#include <functional>

namespace copse::detail {

std::size_t LowerBounds::find(const Tape& tape, const Selection& selection) {
  const ProductGraph& graph = selection.products;
  for (const SignatureId id : products_) bounds_[id] = 1;
  if (bounds_.size() < tape.signatures.size()) bounds_.resize(tape.signatures.size(), 1);
  products_.assign(graph.products().begin(), graph.products().end());
  const auto others = std::partition(products_.begin(), products_.end(),
                                     [&](SignatureId id) { return graph.is_recurrent(id); });
  std::span measured(products_.begin(), others);
  std::ranges::sort(measured, std::greater(), [&](SignatureId id) { return graph.node_count(id); });
  measured = measured.first(std::min(measured.size(), kMostMeasured));
  if (measured.size() > kLanes) {
    count_on_paths<kMostMeasured / kLanes>(selection.nodes, measured);
  } else if (!measured.empty()) {
    count_on_paths<1>(selection.nodes, measured);
  }
  std::size_t total = 0;
  for (const SignatureId id : products_) total += bounds_[id];
  return total;
}

template <std::size_t Groups>
void LowerBounds::count_on_paths(const LiveNodes& live, std::span<const SignatureId> counted) {
  const auto raise = [](Counts* counts, const Counts* other) {
    for (std::size_t g = 0; g < Groups; ++g) {
      counts[g] = counts[g] > other[g] ? counts[g] : other[g];
    }
  };
  places_.resize(bounds_.size());
  counts_.clear();
  Counts* const all = counts_.extend(Groups * live.size());
  Counts increments[Groups * kLanes + 1][Groups] = {}, most[Groups] = {};
  for (std::size_t k = 0; k < counted.size(); ++k) {
    places_[counted[k]] = static_cast<std::uint8_t>(k + 1);
    increments[k + 1][k / kLanes][k % kLanes] = 1;
  }
  live.for_each([&](std::uint32_t i) {
    Counts counts[Groups] = {};
    live.for_operands(i, [&](std::uint32_t operand) { raise(counts, all + Groups * operand); });
    const Counts* increment = increments[places_[live.signature(i)]];
    for (std::size_t g = 0; g < Groups; ++g) all[Groups * i + g] = counts[g] += increment[g];
    raise(most, counts);
  });
  for (std::size_t k = 0; k < counted.size(); ++k) {
    bounds_[counted[k]] = static_cast<std::uint32_t>(most[k / kLanes][k % kLanes]);
    places_[counted[k]] = 0;
  }
}

}  // namespace copse::detail
