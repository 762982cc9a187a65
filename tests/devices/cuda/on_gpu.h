#pragma once

#include <cstdlib>

#include <doctest/doctest.h>

#include "tests/support/numbers.h"

namespace copse {

inline ExecutorOptions on_gpu(ExecutorOptions options = {}) {
  options.device = DeviceKind::cuda;
  return options;
}

/// If there is none, it marks the test as skipped, unless the environment requires one.
inline bool has_gpu() {
  try {
    static const Executor kept_open(on_gpu());  // Opening it anew takes up to a second.
    return true;
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("no CUDA device") == std::string_view::npos) throw;
    if (std::getenv("COPSE_REQUIRE_GPU") != nullptr) throw;
    MESSAGE("SKIPPED: ", std::string(error.what()));
    return false;
  }
}

}  // namespace copse
