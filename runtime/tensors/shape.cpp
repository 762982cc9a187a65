#include <algorithm>
#include <ostream>

#include <fmt/ranges.h>

#include <copse/shape.h>

#include "runtime/support/fail.h"

namespace copse {

using detail::fail;

namespace {

std::string bracketed(std::span<const Index> extents) {
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

[[noreturn, gnu::cold]] void reject_extents(std::span<const Index> extents) {
  if (extents.size() > Shape::kMaxRank) {
    fail("shape", "{} has more than {} axes", bracketed(extents), Shape::kMaxRank);
  }
  if (std::ranges::min(extents) < 0) fail("shape", "{} has a negative extent", bracketed(extents));
  fail("shape", "{} has more than {} elements", bracketed(extents), Shape::kMaxSize);
}

}  // namespace

Shape::Shape(std::span<const Index> extents) {
  if (extents.size() > kMaxRank) reject_extents(extents);
  // Zero extents are skipped, so that no part of an empty shape can overflow either.
  Index size = 1, nonzero_size = 1;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const Index extent = extents_[axis] = extents[axis];
    if (extent < 0 || extent > kMaxSize) reject_extents(extents);
    nonzero_size *= std::max<Index>(extent, 1);
    if (nonzero_size > kMaxSize) reject_extents(extents);
    size *= extent;
  }
  size_ = size;
  rank_ = static_cast<int>(extents.size());
}

void Shape::reject_axis(int axis) const { fail("shape", "{} has no axis {}", *this, axis); }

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
