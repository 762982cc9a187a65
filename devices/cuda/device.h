#pragma once

#include <memory>

#include <copse/executor.h>

#include "devices/device.h"

namespace copse::detail {

/// Throws if there is no such GPU. The options must outlive it.
std::unique_ptr<Device> make_cuda_device(const ExecutorOptions& options);

}  // namespace copse::detail
