#pragma once

#include <memory>

#include <copse/executor.h>

#include "ops/device.h"

namespace copse::detail {

/// The CPU. Settles the threads and kernels in `options`, which must outlive the device.
std::unique_ptr<Device> make_host_device(ExecutorOptions& options);

}  // namespace copse::detail
