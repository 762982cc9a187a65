#pragma once

#include <memory>

#include <copse/device.h>

#include "devices/device.h"

namespace copse::detail::cuda {

/// Throws if there is no such GPU.
std::unique_ptr<Device> make_device(const CudaOptions& options, Precision precision,
                                    Tracing tracing);

}  // namespace copse::detail::cuda
