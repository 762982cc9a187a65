#pragma once

#include <memory>

#include "devices/cpu/device.h"

namespace copse::detail {

/// The device must outlive it.
std::unique_ptr<Updater> make_host_updater(HostDevice& host);

}  // namespace copse::detail
