#pragma once

#include <algorithm>
#include <array>

#include "samples/common/stopwatch.h"

namespace samples {

/// How many times as fast `ours` is as `theirs`. It times them in pairs and takes the median ratio,
/// so that a drift in the machine's speed cancels.
double speedup(const auto& ours, const auto& theirs) {
  const auto time = [](const auto& function) {
    const Stopwatch stopwatch;
    function();
    return stopwatch.seconds();
  };
  std::array<double, 7> ratios{};
  for (double& ratio : ratios) ratio = time(theirs) / time(ours);
  std::ranges::sort(ratios);
  return ratios[ratios.size() / 2];
}

}  // namespace samples
