#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <copse/shape.h>

#include "runtime/ir/op.h"
#include "runtime/support/portable.h"

namespace copse::detail {

/// A walk over some of a tensor's elements, in the row-major order of `extents`. Transposing,
/// broadcasting, stepping and following a diagonal are all such walks.
struct Strides {
  static constexpr std::size_t kAxes = Shape::kMaxRank;

  std::uint32_t offset = 0;
  /// Per axis, the innermost first.
  std::array<std::uint32_t, kAxes> extents{1, 1, 1, 1, 1, 1};
  std::array<std::uint32_t, kAxes> steps{};

  /// Reads one from a row's data.
  static Strides from(const std::uint32_t* data) {
    std::array<std::uint32_t, info(Op::take_strided).data_words> words{};
    std::copy_n(data, words.size(), words.begin());
    return std::bit_cast<Strides>(words);
  }

  std::size_t size() const {
    std::size_t product = 1;
    for (const std::uint32_t extent : extents) product *= extent;
    return product;
  }

  /// Calls `visit(position in the walk, element that it reaches)`.
  template <class Visit>
  void walk(const Visit& visit) const {
    walk_from_axis(0, visit);
  }
  /// Likewise, but it stays at the start of each axis before `first`.
  template <class Visit>
  void walk_from_axis(std::size_t first, const Visit& visit) const {
    std::size_t skipped = 1;
    for (std::size_t axis = 0; axis < first; ++axis) skipped *= extents[axis];
    std::array<std::uint32_t, kAxes> counters{};
    std::size_t element = offset;
    for (std::size_t position = 0, count = size(); position < count; position += skipped) {
      visit(position, element);
      for (std::size_t axis = first; axis < kAxes; ++axis) {
        element += steps[axis];
        if (++counters[axis] < extents[axis]) break;
        element -= std::size_t{std::exchange(counters[axis], 0)} * steps[axis];
      }
    }
  }

  /// The element that the walk reaches at one position.
  COPSE_PORTABLE std::uint32_t reach(std::uint32_t position) const {
    std::uint32_t element = offset;
    for (std::size_t axis = 0; position > 0; position /= extents[axis++]) {
      element += position % extents[axis] * steps[axis];
    }
    return element;
  }

  /// How many distinct elements the walk reaches, and how often it visits each. That is equally
  /// often, since only an axis with a step of 0 brings it back to an element.
  COPSE_PORTABLE std::uint32_t reached() const { return size_of_axes(false); }
  COPSE_PORTABLE std::uint32_t visits() const { return size_of_axes(true); }
  /// The position in the walk of one of its visits to the n-th element that it reaches.
  COPSE_PORTABLE std::uint32_t position(std::uint32_t n, std::uint32_t visit) const {
    std::uint32_t found = 0;
    for (std::uint32_t axis = 0, unit = 1; (n | visit) > 0; unit *= extents[axis++]) {
      const bool repeats = steps[axis] == 0;
      found += (repeats ? visit : n) % extents[axis] * unit;
      visit /= repeats ? extents[axis] : 1;
      n /= repeats ? 1 : extents[axis];
    }
    return found;
  }

 private:
  COPSE_PORTABLE std::uint32_t size_of_axes(bool repeating) const {
    std::uint32_t product = 1;
    for (std::size_t axis = 0; axis < kAxes; ++axis) {
      if ((steps[axis] == 0) == repeating) product *= extents[axis];
    }
    return product;
  }
};

using StridesWords = std::array<std::uint32_t, info(Op::take_strided).data_words>;

}  // namespace copse::detail
