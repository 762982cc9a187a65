#include "runtime/tape/types.h"

#include <algorithm>
#include <array>

namespace copse::detail {

std::size_t TypeTable::ShapeHash::operator()(const Shape& shape) const {
  std::uint64_t hash = shape.rank();
  for (const Index extent : shape.extents()) hash = WordHash::mix(hash, extent);
  return hash;
}

TypeId TypeTable::intern(const Shape& shape, DType dtype) {
  auto found = ids_.find(shape);
  if (found == ids_.end()) {
    shapes_.push_back(shape);
    found = ids_.emplace(shapes_.back(), TypeId((shapes_.size() - 1) << kKindBits)).first;
  }
  return with_dtype(found->second, dtype);
}

ValueType TypeTable::intern(const Shape& shape, DType dtype, Batching batching) {
  switch (batching) {
    case Batching::rows:
      return {with_batching(intern(Shape(shape.extents().subspan(1)), dtype), batching),
              narrow(shape[0])};
    case Batching::ragged: {
      // All ragged values of a dtype have one id. No shape is read from it, so any will do.
      const TypeId exact = intern(shape, dtype);
      return {with_batching(with_dtype(TypeId(0), dtype), batching), exact.index()};
    }
    case Batching::fixed:
      break;
  }
  return {intern(shape, dtype)};
}

Shape TypeTable::shape(ValueType type) const {
  const Shape& row = shape(of_row(type));
  if (batching_of(type.id) != Batching::rows) return row;
  if (row.rank() == 1) return {type.extent, row.size()};
  std::array<Index, Shape::kMaxRank> extents{type.extent};
  std::ranges::copy(row.extents(), extents.begin() + 1);
  return Shape(std::span(extents).first(row.extents().size() + 1));
}

void TypeTable::clear() {
  shapes_.clear();
  recycle(ids_);
}

}  // namespace copse::detail
