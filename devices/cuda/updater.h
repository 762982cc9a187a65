#pragma once

#include <memory>

#include "devices/cuda/replicas.h"

namespace copse::detail::cuda {

/// The replicas must outlive it.
std::unique_ptr<Updater> make_updater(std::shared_ptr<Driver> driver, Replicas& replicas);

}  // namespace copse::detail::cuda
