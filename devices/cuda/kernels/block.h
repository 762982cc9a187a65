#pragma once

// Kernel bodies are written for a whole block of threads, so that the host can run them too. They
// take a `Block`, which has:
//
//   index, threads   its number in the grid, and its size
//   shared           its shared memory
//   each(f)          runs `f(thread)` on every thread, and then waits for them all
//   claim(flag)      sets a flag in device memory, and returns whether it was the first to
//
// Outside `each`, all threads compute the same and write nothing. What one hands to another, or to
// itself in a later `each`, goes through memory.

#include <cstdint>

#include "devices/cuda/kernels/launches.h"
#include "runtime/support/portable.h"

namespace copse::detail::cuda {

template <class T>
COPSE_PORTABLE T* at(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// Combines each group of `lanes` partial results, which are `spacing` apart, into its first. The
/// order is fixed. Both numbers are powers of two.
template <class Block, class Partial>
COPSE_PORTABLE void combine_lanes(const Block& block, Partial* partials, std::uint32_t lanes,
                                  std::uint32_t spacing) {
  const std::uint32_t lane_mask = (lanes - 1) * spacing;
  for (std::uint32_t distance = lanes / 2 * spacing; distance >= spacing; distance /= 2) {
    block.each([&](std::uint32_t thread) {
      if ((thread & lane_mask) < distance) partials[thread].add(partials[thread + distance]);
    });
  }
}

}  // namespace copse::detail::cuda
