#pragma once

#include <array>
#include <chrono>
#include <utility>

#include <copse/profile.h>

#include "ops/plan.h"
#include "scheduler/batching/buckets.h"

namespace copse::detail {

/// Cuts time into consecutive laps, so that they add up to the whole.
class Stopwatch {
 public:
  /// The seconds since the last lap.
  double lap() {
    const Clock::time_point now = Clock::now();
    return std::chrono::duration<double>(now - std::exchange(start_, now)).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// A profile in a form that adds up without allocating.
class Counters {
 public:
  /// All but `ops` and `parallelism`.
  Profile totals;

  void count(const Tape& tape, const Buckets& buckets);
  void count(const Code& code, const Plan& plan);
  Counters& operator+=(const Counters& other);

  Profile profile() const;

 private:
  struct OpCounts {
    Index nodes = 0, buckets = 0, alone_unmatched = 0, alone_out_of_step = 0;
  };

  std::array<OpCounts, kOps.size()> ops_{};
  double work_ = 0, critical_path_ = 0;
};

}  // namespace copse::detail
