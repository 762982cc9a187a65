#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>

namespace copse {

/// Extents and indices are signed, so that a negative one is reported rather than wrapped.
using Index = std::int64_t;

/// The extents of a row-major tensor. The default shape, `[]`, is a scalar's.
class Shape {
 public:
  static constexpr int kMaxRank = 6;
  static constexpr Index kMaxSize = INT32_MAX;

  Shape() = default;
  /// Throws on a negative extent, or beyond `kMaxRank` axes or `kMaxSize` elements.
  explicit Shape(std::span<const Index> extents);
  template <std::integral... Extents>
  Shape(Extents... extents)
      : Shape(std::array<Index, sizeof...(Extents)>{static_cast<Index>(extents)...}) {}

  int rank() const { return rank_; }
  /// The number of elements.
  Index size() const { return size_; }
  /// The extent of an axis. Negative axes count from the last.
  Index operator[](int axis) const {
    if (axis < -rank_ || axis >= rank_) reject_axis(axis);
    return extents_[static_cast<std::size_t>(axis < 0 ? axis + rank_ : axis)];
  }
  std::span<const Index> extents() const {
    return {extents_.data(), static_cast<std::size_t>(rank_)};
  }

  bool operator==(const Shape&) const = default;

 private:
  [[noreturn]] void reject_axis(int axis) const;

  std::array<Index, kMaxRank> extents_{};
  Index size_ = 1;
  int rank_ = 0;
};

/// A few integers as an argument: axes, or extents of which some may be -1.
class IndexList {
 public:
  /// Throws beyond `Shape::kMaxRank` of them.
  IndexList(std::span<const Index> values);
  IndexList(const Shape& shape) : IndexList(shape.extents()) {}
  template <std::integral... Values>
  requires(!std::same_as<Values, bool> && ...)  // Or `sum(x, true)` would mean axis 1.
      IndexList(Values... values)
      : values_{static_cast<Index>(values)...}, size_(sizeof...(Values)) {}

  std::span<const Index> values() const { return {values_.data(), size_}; }

 private:
  std::array<Index, Shape::kMaxRank> values_{};
  std::size_t size_;
};

/// As in `[300, 150]`.
std::string to_string(const Shape& shape);
std::string to_string(const IndexList& list);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace copse
