#pragma once

// Mock `libcuda` and `libcublas` libraries, with the stand-in behind them. With their folder on the
// library path, Copse's own loader opens them, and so the tests reach `devices/cuda/nvidia/` too.
// They have only the functions that Copse uses, declared by NVIDIA's headers. A call that breaks a
// rule of those fails, and prints the rule.

#include <functional>

#include <cuda.h>

#include "tests/devices/cuda/stand_in.h"

struct CUstream_st {  // NOLINT(readability-identifier-naming): NVIDIA's header declares it.
  copse::detail::cuda::Stream id;
};

namespace copse::stand_in {

/// Calls `body` with the stand-in of the calling thread's context. Returns `CUDA_SUCCESS`, or the
/// status for what it threw.
CUresult in_context(const std::function<void(detail::cuda::Driver&)>& body) noexcept;

}  // namespace copse::stand_in
