#include "scheduler/batching/product_graph.h"

#include <algorithm>
#include <functional>

#include "runtime/ir/op.h"

namespace copse::detail {
namespace {

constexpr std::uint64_t only(std::size_t bit) { return std::uint64_t{1} << bit; }

}  // namespace

void ProductKeys::reset(std::span<const Signature> signatures) {
  keys_.clear();
  for (const Signature& signature : signatures) keys_.push_back({is_heavy(signature.op)});
  present_.clear();
  present_.reserve(signatures.size());
  users_.fill(0);
}

// In the transitive closure a key needs all that its needs do, so counting them ranks it.
void ProductKeys::rank_keys() {
  const std::size_t bits = std::min(present_.size(), kRanks);
  std::array<KeySet, kRanks> closure = users_;
  for (std::size_t via = 0; via < bits; ++via) {
    for (std::size_t bit = 0; bit < bits; ++bit) {
      if ((closure[bit] & only(via)) != 0) closure[bit] |= closure[via];
    }
  }
  interleaved_ = present_.size() > kRanks;
  for (std::size_t bit = 0; bit < bits; ++bit) {
    ranks_[bit] = 0;
    for (std::size_t other = 0; other < bits; ++other) {
      if (other == bit || (closure[other] & only(bit)) == 0) continue;
      ++ranks_[bit];
      interleaved_ |= (closure[bit] & only(other)) != 0;
    }
  }
}

std::size_t ProductKeys::find_bounds(const Round& round) {
  const auto others = std::partition(present_.begin(), present_.end(), [&](SignatureId id) {
    return keys_[id].nodes > 1 && (users_[keys_[id].bit] & only(keys_[id].bit)) != 0;
  });
  std::span recurrent(present_.begin(), others);
  std::ranges::sort(recurrent, std::greater(), [&](SignatureId id) { return keys_[id].nodes; });
  recurrent = recurrent.first(std::min(recurrent.size(), kMostBoundedKeys));
  for (std::size_t i = 0; i < recurrent.size(); i += kKeysPerSweep) {
    count_on_paths(round, recurrent.subspan(i, std::min(kKeysPerSweep, recurrent.size() - i)));
  }
  std::size_t total = 0;
  for (const SignatureId id : present_) total += keys_[id].bound;
  return total;
}

void ProductKeys::count_on_paths(const Round& round, std::span<const SignatureId> counted) {
  const auto raise = [](Counts& counts, const Counts& other) {
    for (std::size_t k = 0; k < kKeysPerSweep; ++k) counts[k] = std::max(counts[k], other[k]);
  };
  increments_.assign(keys_.size(), {});
  for (std::size_t k = 0; k < counted.size(); ++k) increments_[counted[k]][k] = 1;
  counts_.resize(round.size());
  Counts most{};
  round.for_nodes([&](std::uint32_t i) {
    Counts counts{};
    round.for_operands(i, [&](std::uint32_t operand) { raise(counts, counts_[operand]); });
    for (std::size_t k = 0; k < kKeysPerSweep; ++k) counts[k] += increments_[round.signature(i)][k];
    counts_[i] = counts;
    raise(most, counts);
  });
  for (std::size_t k = 0; k < counted.size(); ++k) {
    keys_[counted[k]].bound = static_cast<std::uint32_t>(most[k]);
  }
}

}  // namespace copse::detail
