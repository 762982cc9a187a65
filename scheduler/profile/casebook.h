#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <copse/profile.h>

#include "runtime/support/id.h"

namespace copse::detail {

using Cause = Finding::Cause;
using CaseId = Id<struct CaseTag>;

/// Nanoseconds that a cause has wasted, and how many of them its cure would save.
struct Waste {
  void operator+=(const Waste& other) {
    time += other.time;
    saving += other.saving;
  }
  Waste operator*(double factor) const { return {time * factor, saving * factor}; }

  double time = 0, saving = 0;
};

/// What one cause has cost in one place.
struct Case {
  /// Whether an instance of that size is the worst so far, which the texts are then to describe.
  bool worsens(double size) {
    if (size <= extent) return false;
    extent = size;
    return true;
  }

  Cause cause;
  std::string place;
  Waste counted;               ///< In all rounds, for a cause that is looked for in each.
  Waste sampled;               ///< For any other, in the rounds that the examined ones stand for.
  double steps = 0, rows = 0;  ///< Of the small steps that it is blamed for.
  double extent = 0;
  std::string explanation;
  const char* cure = "";
};

/// Adds up waste by cause and place, and makes findings of the worst.
class Casebook {
 public:
  /// It allocates only for a new case.
  CaseId find(Cause cause, std::string_view place);
  Case& operator[](CaseId id) { return cases_[id]; }
  Casebook& operator+=(const Casebook& other);

  /// `time` is that of the whole run, and `scale` extends what was sampled to all of it.
  std::vector<Finding> findings(double time, double scale) const;

 private:
  IdVector<CaseId, Case> cases_;
  std::map<Cause, std::map<std::string, CaseId, std::less<>>> ids_;
};

/// A finding for some waste within the whole `time`. It has the cure only if that would gain.
Finding make_finding(Cause cause, std::string place, std::string explanation, const char* cure,
                     Waste waste, double time);

/// A cause that costs a smaller share of the time is no finding.
constexpr double kLeastCost = 0.1;

}  // namespace copse::detail
