#pragma once

#include <span>

#include "devices/cuda/kernels/launches.h"

namespace copse::detail::cuda {

/// Finds the longest `Chain`s among a program's tasks, and sets each task's `chain_length`.
void link_chains(std::span<Task> tasks);

}  // namespace copse::detail::cuda
