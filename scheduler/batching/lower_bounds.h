#pragma once

#include <span>
#include <vector>

#include "scheduler/batching/select.h"

namespace copse::detail {

/// The fewest buckets that any schedule could give each product: the most nodes of it that lie on
/// one path, since those must run one after another.
class LowerBounds {
 public:
  /// Returns the total over all products. To stay linear in the number of nodes, it measures only
  /// the most frequent recurrent products, and settles for 1 for the others.
  std::size_t find(const Tape& tape, const Selection& selection);
  std::uint32_t operator[](SignatureId product) const { return bounds_[product]; }

 private:
  static constexpr std::size_t kLanes = 4, kMostMeasured = 16;
  /// A count for each of four products. They are floats, whose maximum is one vector instruction
  /// everywhere. Beyond 2^24 they stop counting.
  using Counts = float __attribute__((vector_size(kLanes * sizeof(float))));

  template <std::size_t Groups>
  void count_on_paths(const LiveNodes& live, std::span<const SignatureId> counted);

  IdVector<SignatureId, std::uint32_t> bounds_;
  std::vector<SignatureId> products_;
  // Each signature's place among the products that are being counted, from 1, or else 0.
  IdVector<SignatureId, std::uint8_t> places_;
  // For each live node, `Groups` of these: the most of each product on any path that ends there.
  FlatArray<Counts> counts_;
};

}  // namespace copse::detail
