#pragma once

#include <cstdint>
#include <vector>

#include <copse/tensor.h>

#include "runtime/support/flat_map.h"
#include "runtime/support/id.h"
#include "runtime/tensors/elements.h"

namespace copse::detail {

/// A shape and a dtype in one word, so that recording compares two types in one instruction. The
/// dtype is in the low bits, and above them is the shape's position in its `TypeTable`.
using TypeId = Id<struct TypeTag>;
constexpr std::uint32_t kDTypeBits = 3;

constexpr DType dtype_of(TypeId type) {
  return static_cast<DType>(type.index() % (1U << kDTypeBits));
}
constexpr TypeId with_dtype(TypeId type, DType dtype) {
  return TypeId(type.index() >> kDTypeBits << kDTypeBits | static_cast<std::uint32_t>(dtype));
}

/// The distinct shapes of one graph.
class TypeTable {
 public:
  TypeId intern(const Shape& shape, DType dtype);

  /// Valid until the next `intern`.
  const Shape& shape(TypeId type) const { return shapes_[type.index() >> kDTypeBits]; }
  TensorType operator[](TypeId type) const { return {shape(type), dtype_of(type)}; }
  /// The floats that a value of that type takes.
  std::uint32_t width(TypeId type) const {
    return narrow(shape(type).size()) * floats_per_element(dtype_of(type));
  }

  void clear();

 private:
  struct ShapeHash {
    std::size_t operator()(const Shape& shape) const;
  };

  std::vector<Shape> shapes_;
  FlatMap<Shape, TypeId, ShapeHash> ids_;
};

}  // namespace copse::detail
