#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include "runtime/ir/op.h"
#include "runtime/support/philox.h"
#include "runtime/support/portable.h"

namespace copse::detail {

/// The data of a `dropout_mask` node.
struct MaskData {
  float rate;
  std::uint32_t seed_low, seed_high, step, sample, ordinal;
};

using MaskWords = std::array<std::uint32_t, info(Op::dropout_mask).data_words>;

/// Draws a mask, four elements at a time. All devices use this class, so they draw the same masks.
class MaskDraws {
 public:
  static constexpr std::uint32_t kBlock = 4;

  COPSE_PORTABLE explicit MaskDraws(const std::uint32_t* words) {
    std::memcpy(&data_, words, sizeof data_);
    dropped_below_ = data_.rate < 1 ? static_cast<std::uint32_t>(data_.rate * 0x1p32F) : 0;
    scale_ = data_.rate < 1 ? 1 / (1 - data_.rate) : 0;
  }

  /// The elements from `kBlock * index` on. Each is 0 or `1 / (1 - rate)`.
  COPSE_PORTABLE std::array<float, kBlock> block(std::uint32_t index) const {
    const PhiloxBlock draws =
        philox({index, data_.ordinal, data_.sample, data_.step}, data_.seed_low, data_.seed_high);
    std::array<float, kBlock> mask{};
    for (std::uint32_t i = 0; i < kBlock; ++i) {
      // Arithmetic rather than a branch, which would be mispredicted half of the time.
      mask[i] = scale_ * static_cast<float>(static_cast<int>(draws[i] >= dropped_below_));
    }
    return mask;
  }

  /// Draws a whole mask. It goes by whole groups of blocks, in a loop that the compiler vectorises,
  /// since drawing a few too many costs less than drawing the last ones singly.
  [[gnu::always_inline]] void fill(std::span<float> mask) const {
    constexpr std::uint32_t kGroup = 16;
    std::array<float, std::size_t{kGroup} * kBlock> drawn;
    for (std::uint32_t first = 0; !mask.empty(); first += kGroup) {
      float* next = drawn.data();
      for (std::uint32_t i = 0; i < kGroup; ++i) {
        for (const float element : block(first + i)) *next++ = element;
      }
      const std::size_t count = std::min(drawn.size(), mask.size());
      std::copy_n(drawn.begin(), count, mask.begin());
      mask = mask.subspan(count);
    }
  }

 private:
  MaskData data_{};
  std::uint32_t dropped_below_;
  float scale_;
};

}  // namespace copse::detail
