#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <copse/tensor.h>

#include "runtime/support/flat_map.h"
#include "runtime/support/id.h"
#include "runtime/tensors/elements.h"

namespace copse::detail {

/// Which extents of a value may differ between samples that still run an op together. It is settled
/// while recording, by how the value was made, and changes no bit of it.
enum class Batching : std::uint8_t {
  fixed,   ///< None. The value is one row of its instruction.
  rows,    ///< The first. The value is a row for each position along that axis.
  ragged,  ///< All. The value is one row, which has a width of its own.
};

/// A dtype, a `Batching` and the extents that may not differ, in one word, so that recording
/// compares two types in one instruction. Above the first two is a position in the `TypeTable`.
using TypeId = Id<struct TypeTag>;
constexpr std::uint32_t kDTypeBits = 3, kKindBits = kDTypeBits + 2;

constexpr DType dtype_of(TypeId type) {
  return static_cast<DType>(type.index() % (1U << kDTypeBits));
}
constexpr Batching batching_of(TypeId type) {
  return static_cast<Batching>(type.index() % (1U << kKindBits) >> kDTypeBits);
}
constexpr bool is_fixed(TypeId type) { return batching_of(type) == Batching::fixed; }
/// Whether a type is both fixed and float32, which is what recording is quickest for.
constexpr bool is_plain(TypeId type) { return type.index() % (1U << kKindBits) == 0; }
/// Whether two types have the same dtype and batching.
constexpr bool same_kind(TypeId a, TypeId b) {
  return (a.index() ^ b.index()) % (1U << kKindBits) == 0;
}

constexpr TypeId with_dtype(TypeId type, DType dtype) {
  return TypeId(type.index() >> kDTypeBits << kDTypeBits | static_cast<std::uint32_t>(dtype));
}
constexpr TypeId with_batching(TypeId type, Batching batching) {
  const std::uint32_t shape = type.index() >> kKindBits << kKindBits;
  return with_dtype(TypeId(shape | static_cast<std::uint32_t>(batching) << kDTypeBits),
                    dtype_of(type));
}

/// All that is known of a value's shape and dtype.
struct ValueType {
  bool operator==(const ValueType&) const = default;

  TypeId id;
  /// What the id leaves out: for rows their number, and for a ragged value the fixed `TypeId` of
  /// the same shape and dtype.
  std::uint32_t extent = 0;
};

/// The distinct shapes of one graph.
class TypeTable {
 public:
  /// A fixed type.
  TypeId intern(const Shape& shape, DType dtype);
  ValueType intern(const Shape& shape, DType dtype, Batching batching);

  /// The extents that an id has: all, those of one row, or none. Valid until the next `intern`.
  const Shape& shape(TypeId type) const { return shapes_[type.index() >> kKindBits]; }
  /// The floats that those take.
  std::uint32_t width(TypeId type) const {
    return narrow(shape(type).size()) * floats_per_element(dtype_of(type));
  }

  Shape shape(ValueType type) const;
  TensorType operator[](ValueType type) const { return {shape(type), dtype_of(type.id)}; }
  int rank(ValueType type) const {
    return shape(of_row(type)).rank() + (batching_of(type.id) == Batching::rows ? 1 : 0);
  }
  /// How many rows of an instruction a value has.
  static std::uint32_t rows(ValueType type) {
    return batching_of(type.id) == Batching::rows ? type.extent : 1;
  }
  /// The floats in each of those rows, and in all.
  std::uint32_t row_floats(ValueType type) const { return width(of_row(type)); }
  std::uint32_t floats(ValueType type) const { return rows(type) * row_floats(type); }

  std::span<const Shape> shapes() const { return shapes_; }
  void clear();

 private:
  struct ShapeHash {
    std::size_t operator()(const Shape& shape) const;
  };

  static TypeId of_row(ValueType type) {
    return batching_of(type.id) == Batching::ragged ? TypeId(type.extent) : type.id;
  }

  std::vector<Shape> shapes_;
  FlatMap<Shape, TypeId, ShapeHash> ids_;
};

}  // namespace copse::detail
