#pragma once

#include <chrono>

namespace copse::detail {

using Instant = std::chrono::steady_clock::time_point;

inline double seconds_between(Instant begin, Instant end) {
  return std::chrono::duration<double>(end - begin).count();
}

}  // namespace copse::detail
