#pragma once

#include <memory>

#include "devices/cpu/kernels.h"
#include "runtime/support/thread_team.h"

namespace copse::detail::cpu {

/// The team must outlive the updater.
std::unique_ptr<Updater> make_updater(const Kernels& kernels, ThreadTeam& team);

}  // namespace copse::detail::cpu
