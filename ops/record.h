#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "ops/op.h"
#include "runtime/fail.h"
#include "runtime/tape.h"

namespace copse::detail {

/// A checked handle, taken apart for recording.
struct Argument {
  Argument(Tape& owner, Expr x, const char* op)
      : tape(owner), node(owner.node(x, op)), shape_id(owner.nodes()[node].shape) {}
  Argument(Expr x, const char* op) : Argument(Tape::of(x, op), x, op) {}

  /// A copy, because interning another shape moves the tape's.
  Shape shape() const { return tape.shape(shape_id); }

  Tape& tape;
  NodeId node;
  ShapeId shape_id;
};

/// Interns an op whose signature follows from the result's shape alone.
inline Interned intern_by_shape(Tape& tape, Op op, ShapeId shape) {
  // Returning the shape that is at hand spares the next op from waiting for this look-up.
  return {tape.intern({op, shape}, [=] { return Signature{op, shape}; }).signature, shape};
}

inline Expr record_full(Tape& tape, ShapeId shape, float value) {
  return tape.append(intern_by_shape(tape, Op::full, shape), 0,
                     std::array{std::bit_cast<std::uint32_t>(value)});
}

/// `shape`, which has a first axis, with that axis set to `extent`.
inline Shape with_first_extent(const Shape& shape, Index extent) {
  std::array<Index, Shape::kMaxRank> extents{};
  std::ranges::copy(shape.extents(), extents.begin());
  extents[0] = extent;
  return Shape(std::span(extents).first(shape.extents().size()));
}

}  // namespace copse::detail
