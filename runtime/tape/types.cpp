#include "runtime/tape/types.h"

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
    found = ids_.emplace(shapes_.back(), TypeId((shapes_.size() - 1) << kDTypeBits)).first;
  }
  return with_dtype(found->second, dtype);
}

void TypeTable::clear() {
  shapes_.clear();
  recycle(ids_);
}

}  // namespace copse::detail
