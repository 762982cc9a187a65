#pragma once

// The parts of a profile that the clock has no say in, which a test can rely on.

#include <copse/profile.h>

namespace copse {

inline double estimated_efficiency(const Profile& profile) {
  return profile.efficiency / (1 - profile.shares.unexplained);
}

/// The findings that come with a cure.
inline std::vector<Finding> advice_in(Profile profile) {
  std::erase_if(profile.findings, [](const Finding& each) { return each.suggestion.empty(); });
  return profile.findings;
}

}  // namespace copse
