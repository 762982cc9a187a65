#pragma once

#include <copse/profile.h>

#include "scheduler/profile/estimate.h"
#include "scheduler/profile/needless.h"
#include "scheduler/profile/overhead.h"
#include "scheduler/profile/repeats.h"
#include "scheduler/profile/small_steps.h"

namespace copse::detail {

/// Estimates where the time of each round went, and why. Every round is priced. Finding out why
/// takes longer, so only some are *examined*, and each of those stands for the rounds since the
/// last one. Counts alone decide which.
class Diagnosis {
 public:
  Diagnosis() = default;
  Diagnosis(const Diagnosis&) = delete;
  Diagnosis& operator=(const Diagnosis&) = delete;

  void begin_graph();
  void add(const FinishedRound& round);
  void add_update(double time) { estimate_.add({.updates = time}, 1); }
  /// A sum has none of the state of a graph, so it must not be given a round again.
  Diagnosis& operator+=(const Diagnosis& other);

  /// Adds the estimate and the findings to a profile that has its counts. `is_timed` is as for
  /// `Estimate::conclude`.
  void conclude(bool is_timed, Profile& profile) const;

 private:
  bool is_due(const FinishedRound& round) const;

  Estimate estimate_;
  Casebook cases_;
  Needless needless_{cases_};
  SmallSteps small_steps_{cases_};
  Overhead overhead_;
  Repeats repeats_;

  // The estimated time of the rounds up to the last that was examined, and of those since.
  double examined_time_ = 0, later_time_ = 0;
};

}  // namespace copse::detail
