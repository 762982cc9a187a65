#pragma once

#include <array>
#include <bitset>
#include <span>

#include "runtime/ir/plan.h"

namespace copse::detail::cuda {

/// A graph has this many streams for its plans, which start and end on the first.
constexpr std::uint32_t kWorkStreams = 3;

/// A wait that a plan needs on the GPU, beside its own edges.
struct ExtraEdge {
  StepId from, to;
};

/// Assigns a plan's steps to its graph's streams, on which they will be queued in the plan's order.
/// An edge within a stream costs nothing. For an edge between streams, the later step waits for all
/// that the other stream has been given so far.
class StreamOrder {
 public:
  using Streams = std::bitset<kWorkStreams>;

  struct Assignment {
    std::uint32_t stream;  ///< Below `kWorkStreams`.
    Streams waits_for;
  };

  /// Whatever the steps need from earlier plans is taken to be on the first stream. The `extra`
  /// edges are sorted by `to`.
  void assign(const Plan& plan, std::span<const ExtraEdge> extra);
  const Assignment& operator[](StepId id) const { return assignments_[id]; }

 private:
  /// A moment for each stream, counted in steps queued.
  using Times = std::array<std::uint32_t, kWorkStreams>;

  IdVector<StepId, Assignment> assignments_;
  IdVector<StepId, Times> needs_;  // When a step's latest predecessor on each stream was queued.
};

}  // namespace copse::detail::cuda
