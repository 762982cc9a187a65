#pragma once

#include <array>
#include <bitset>

#include "devices/cuda/driver.h"
#include "runtime/ir/plan.h"

namespace copse::detail::cuda {

/// Assigns a plan's steps to streams, on which they will be queued in the plan's order. An edge
/// within a stream costs nothing. For an edge between streams, the later step waits for all that
/// the other stream has been given so far.
class StreamOrder {
 public:
  using Streams = std::bitset<kWorkStreams>;

  struct Assignment {
    Stream stream;
    Streams waits_for;
  };

  /// Whatever the steps need from earlier plans is taken to be on the main stream.
  void assign(const Plan& plan);
  const Assignment& operator[](StepId id) const { return assignments_[id]; }

 private:
  /// A moment for each stream, counted in steps queued.
  using Times = std::array<std::uint32_t, kWorkStreams>;

  IdVector<StepId, Assignment> assignments_;
  IdVector<StepId, Times> needs_;  // When a step's latest predecessor on each stream was queued.
};

}  // namespace copse::detail::cuda
