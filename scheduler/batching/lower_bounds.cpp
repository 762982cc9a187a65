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
  for (std::size_t i = 0; i < measured.size(); i += kProductsPerSweep) {
    count_on_paths(selection.nodes,
                   measured.subspan(i, std::min(kProductsPerSweep, measured.size() - i)));
  }
  std::size_t total = 0;
  for (const SignatureId id : products_) total += bounds_[id];
  return total;
}

void LowerBounds::count_on_paths(const LiveNodes& live, std::span<const SignatureId> counted) {
  const auto raise = [](Counts& counts, const Counts& other) {
    for (std::size_t k = 0; k < kProductsPerSweep; ++k) counts[k] = std::max(counts[k], other[k]);
  };
  increments_.resize(bounds_.size());
  counts_.resize(live.size());
  for (std::size_t k = 0; k < counted.size(); ++k) increments_[counted[k]][k] = 1;
  Counts most{};
  live.for_each([&](std::uint32_t i) {
    Counts counts{};
    live.for_operands(i, [&](std::uint32_t operand) { raise(counts, counts_[operand]); });
    for (std::size_t k = 0; k < kProductsPerSweep; ++k) {
      counts[k] += increments_[live.signature(i)][k];
    }
    counts_[i] = counts;
    raise(most, counts);
  });
  for (std::size_t k = 0; k < counted.size(); ++k) {
    bounds_[counted[k]] = static_cast<std::uint32_t>(most[k]);
    increments_[counted[k]] = {};
  }
}

}  // namespace copse::detail
