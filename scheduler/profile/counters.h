#pragma once

#include <array>
#include <vector>

#include <copse/profile.h>

#include "scheduler/profile/finished_round.h"

namespace copse::detail {

/// The figures of a profile, in a form that counts without allocating once it is warm.
class Counters {
 public:
  void count(const FinishedRound& round);
  void count_update(double seconds) { totals_.seconds.execute += seconds; }
  /// Adding merges ops and scopes by their names, and loses their ids. So do not call `count` on
  /// the result.
  Counters& operator+=(const Counters& other);

  /// The profile, without findings or a trace.
  Profile profile(int tracks) const;

 private:
  /// The forward or the backward pass.
  struct Direction {
    /// Its ops and scopes are indexed by their ids, and get their names only in a sum.
    PassProfile figures{.ops = std::vector<PartProfile>(kOps.size())};
    double span_seconds = 0;  ///< From the start of its first kernel to the end of its last.
  };

  Direction& pass(bool backward) { return passes_[backward ? 1 : 0]; }
  void time_steps(const FinishedRound& round);
  void count_step(const FinishedRound& round, StepId id);
  void count_instruction(const FinishedRound& round, ValueId id, double seconds);

  Profile totals_;
  std::array<Direction, 2> passes_;
  double work_ = 0, critical_path_ = 0, useful_work_ = 0, wasted_work_ = 0;

  struct StepTime {
    double busy = 0, longest_tile = 0;
    /// The seconds on the longest path to the step, in the forward and in the backward pass.
    std::array<double, 2> path_before{};
  };
  IdVector<StepId, StepTime> step_times_;
};

}  // namespace copse::detail
