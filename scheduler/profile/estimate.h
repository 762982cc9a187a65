#pragma once

#include <copse/profile.h>

#include "scheduler/profile/prices.h"

namespace copse::detail {

/// The estimated time of all that a profile covers.
class Estimate {
 public:
  void add(const Cost& cost, std::size_t threads);
  Estimate& operator+=(const Estimate& other);

  const Cost& cost() const { return cost_; }
  /// Fills in the efficiency and what goes with it. `repeated` is the share of the necessary work
  /// that was done before after all. If `is_timed`, `profile.seconds` covers all kernels.
  void conclude(double repeated, bool is_timed, Profile& profile) const;

 private:
  Cost cost_;
  double plan_time_ = 0, thread_time_ = 0;  // The second counts each plan once for each thread.
};

}  // namespace copse::detail
