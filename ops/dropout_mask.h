#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "ops/op.h"

namespace copse::detail {

/// The data of a `dropout_mask` node.
struct MaskData {
  float rate;
  std::uint32_t seed_low, seed_high, step, sample, ordinal;
};

using MaskWords = std::array<std::uint32_t, info(Op::dropout_mask).data_words>;

/// Fills `mask` with 0 or `1 / (1 - rate)`. All kernel sets share it, so they draw the same masks.
void draw_dropout_mask(const std::uint32_t* words, std::span<float> mask);

}  // namespace copse::detail
