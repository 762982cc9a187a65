#pragma once

#include <array>
#include <bitset>
#include <vector>

#include "devices/cuda/driver.h"
#include "runtime/ir/plan.h"

namespace copse::detail::cuda {

/// Deals a plan's steps to streams, to be queued in the plan's order. An edge within a stream costs
/// nothing. For one between streams, the later waits for all that the earlier has been given.
class StreamOrder {
 public:
  using Streams = std::bitset<kWorkStreams>;

  struct Turn {
    Stream stream;
    Streams waits_for;
  };

  /// The main stream is taken to hold what the steps need from before.
  void deal(const Plan& plan);
  const Turn& operator[](StepId id) const { return turns_[id]; }

 private:
  /// For each stream, the time at which something was queued there.
  using Progress = std::array<std::uint32_t, kWorkStreams>;

  std::vector<Turn> turns_;
  std::vector<Progress> needs_;  // Per step.
};

}  // namespace copse::detail::cuda
