#pragma once

#include <algorithm>
#include <cstring>

#include "devices/cuda/kernels/block.h"

namespace copse::detail::cuda {

COPSE_PORTABLE std::uint16_t bfloat16_bits(float x) {
  const float rounded = round_to_bfloat16(x);
  std::uint32_t bits = 0;
  std::memcpy(&bits, &rounded, sizeof bits);
  return static_cast<std::uint16_t>(bits >> 16U);
}

template <class Block>
COPSE_PORTABLE void copy_rounded(const Block& block, const WeightRounding& weight) {
  const std::uint32_t first = block.index * WeightRounding::kBlockElements;
  const std::uint32_t end = std::min(first + WeightRounding::kBlockElements, weight.size);
  block.each([&](std::uint32_t thread) {
    for (std::uint32_t i = first + thread; i < end; i += block.threads) {
      const std::size_t row = i / weight.width;
      at<std::uint16_t>(weight.to)[row * weight.stride + i % weight.width] =
          bfloat16_bits(at<const float>(weight.from)[i]);
    }
  });
}

}  // namespace copse::detail::cuda
