#pragma once

#include "devices/cuda/kernels/program_kernel.h"
#include "devices/cuda/kernels/update_kernels.h"

namespace copse::detail::cuda {

template <class Block>
COPSE_PORTABLE void copy_piece(const Block& block, const CopiedPiece& piece) {
  block.each([&](std::uint32_t thread) {
    for (std::size_t i = thread; i < piece.floats; i += block.threads) {
      at<float>(piece.to)[i] = at<const float>(piece.from)[i];
    }
  });
}

/// What one block of a kernel does.
template <Kernel kKernel, class Block>
COPSE_PORTABLE void run_block(const Block& block, Address description) {
  if constexpr (kKernel == Kernel::partial_norms) {
    find_partial_norms(block, *at<const Update>(description));
  } else if constexpr (kKernel == Kernel::total_norms) {
    find_total_norms(block, *at<const Update>(description));
  } else if constexpr (kKernel == Kernel::update) {
    apply_update(block, *at<const Update>(description));
  } else if constexpr (kKernel == Kernel::round_weight) {
    copy_rounded(block, *at<const WeightRounding>(description));
  } else if constexpr (kKernel == Kernel::copy_pieces) {
    copy_piece(block, at<const CopiedPiece>(description)[block.index]);
  } else {
    Interpreter<Block, kKernel == Kernel::lean_program>(block, *at<const Program>(description))
        .run();
  }
}

}  // namespace copse::detail::cuda
