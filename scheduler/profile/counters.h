#pragma once

#include <array>
#include <vector>

#include <copse/profile.h>

#include "scheduler/profile/finished_round.h"

namespace copse::detail {

/// The figures of a profile, in a form that counts without allocating once it is warm.
class Counters {
 public:
  void count(const Evaluated& evaluation);
  void count_update(double seconds) { totals_.seconds.execute += seconds; }
  Counters& operator+=(const Counters& other);

  /// With neither findings nor a trace.
  Profile profile(int threads) const;

 private:
  struct Pass {
    PassProfile figures{.ops = std::vector<PartProfile>(kOps.size())};  ///< Parts go by their ids.
    double span_seconds = 0;  ///< From the start of its first kernel to the end of its last.
  };

  Pass& pass(bool backward) { return passes_[backward ? 1 : 0]; }
  void time_steps(const Evaluated& evaluation);
  void count_step(const Evaluated& evaluation, StepId id);
  void count_instruction(const Evaluated& evaluation, ValueId id, double seconds);

  Profile totals_;
  std::array<Pass, 2> passes_;
  double work_ = 0, critical_path_ = 0, useful_work_ = 0, wasted_work_ = 0;

  struct StepTime {
    double busy = 0, longest_tile = 0;
    std::array<double, 2> path_before{};  ///< Forward and backward.
  };
  std::vector<StepTime> step_times_;
};

}  // namespace copse::detail
