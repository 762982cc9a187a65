#pragma once

#include <memory>

#include "devices/cpu/device.h"

namespace copse::detail::cpu {

/// The device must outlive the updater.
std::unique_ptr<Updater> make_updater(CpuDevice& device);

}  // namespace copse::detail::cpu
