#include <algorithm>
#include <ostream>

#include <fmt/format.h>

#include <copse/shape.h>

#include "runtime/support/fail.h"

namespace copse {

using detail::fail;

namespace {

std::string bracketed(std::span<const Index> extents) {
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

}  // namespace

Shape::Shape(std::span<const Index> extents) : rank_(static_cast<int>(extents.size())) {
  if (extents.size() > kMaxRank) {
    fail("shape", "{} has more than {} axes", bracketed(extents), kMaxRank);
  }
  // Zero extents are skipped, so that no part of an empty shape can overflow either.
  Index nonzero_size = 1;
  for (const Index extent : extents) {
    if (extent < 0) fail("shape", "{} has a negative extent", bracketed(extents));
    if (extent > kMaxSize / nonzero_size) {
      fail("shape", "{} has more than {} elements", bracketed(extents), kMaxSize);
    }
    nonzero_size *= std::max<Index>(extent, 1);
    size_ *= extent;
  }
  std::ranges::copy(extents, extents_.begin());
}

Index Shape::operator[](int axis) const {
  if (axis < -rank_ || axis >= rank_) fail("shape", "{} has no axis {}", *this, axis);
  return extents_[axis < 0 ? axis + rank_ : axis];
}

IndexList::IndexList(std::span<const Index> values) : size_(values.size()) {
  if (size_ > values_.size()) {
    fail("shape", "{} has more than {} axes", bracketed(values), Shape::kMaxRank);
  }
  std::ranges::copy(values, values_.begin());
}

std::string to_string(const IndexList& list) { return bracketed(list.values()); }

std::string to_string(const Shape& shape) { return bracketed(shape.extents()); }

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

}  // namespace copse
