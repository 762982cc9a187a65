#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <copse/shape.h>

#include "ops/op.h"

namespace copse::detail {

/// A walk over some of a tensor's elements, in the row-major order of `extents`. Transposing,
/// broadcasting, stepping and following a diagonal are all such walks.
struct Strides {
  static constexpr std::size_t kAxes = Shape::kMaxRank;

  std::uint32_t offset = 0;
  /// The innermost first.
  std::array<std::uint32_t, kAxes> extents{1, 1, 1, 1, 1, 1};
  std::array<std::uint32_t, kAxes> steps{};

  std::size_t size() const {
    std::size_t product = 1;
    for (const std::uint32_t extent : extents) product *= extent;
    return product;
  }

  /// Calls `visit(position in the walk, element that it reaches)`.
  template <class Visit>
  void walk(const Visit& visit) const {
    const std::size_t count = size();
    const std::size_t length = extents[0];
    const std::size_t step = steps[0];
    for (std::size_t run = 0; run * length < count; ++run) {
      std::size_t start = offset;
      for (std::size_t axis = 1, rest = run; rest > 0; rest /= extents[axis++]) {
        start += rest % extents[axis] * steps[axis];
      }
      for (std::size_t i = 0; i < length; ++i) visit(run * length + i, start + i * step);
    }
  }
};

using StridesWords = std::array<std::uint32_t, info(Op::take_strided).data_words>;

}  // namespace copse::detail
