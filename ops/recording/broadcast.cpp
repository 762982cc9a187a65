#include "ops/recording/broadcast.h"

#include "ops/recording/layout.h"
#include "ops/recording/rows.h"

namespace copse::detail {
namespace {

/// Ranks truth values below integers, and those below reals.
int kind(DType dtype) { return is_floating(dtype) ? 2 : dtype == DType::int64 ? 1 : 0; }

/// An operand's dtype. In promotion, a tensor with axes outweighs one of rank 0, which outweighs a
/// plain number.
struct WeightedDType {
  DType dtype;
  int weight;
};

WeightedDType weigh(const Argument& first, const ExprOrScalar& operand) {
  if (const auto* number = std::get_if<Scalar>(&operand)) return {number->dtype(), 0};
  const Argument x = first.beside(std::get<Expr>(operand));
  return {x.dtype(), x.rank() == 0 ? 1 : 2};
}

using TypedOperands = std::initializer_list<std::pair<ExprOrScalar, DType>>;

Shape row_shape(const Shape& shape) { return Shape(shape.extents().subspan(1)); }

/// The result is rows if an operand is, unless an extent of each row comes only from operands in
/// which it may vary: `[n, 1] * [1, m]` is ragged.
Batching common_batching(const Argument& first, TypedOperands operands, const Shape& shape) {
  bool all_fixed = true, has_rows = false;
  Shape settled;
  for (const auto& [operand, dtype] : operands) {
    if (std::holds_alternative<Scalar>(operand)) continue;
    const Argument x = first.beside(std::get<Expr>(operand));
    const bool shares_rows = x.batching() == Batching::rows && x.rank() == shape.rank();
    all_fixed = all_fixed && is_fixed(x.type);
    has_rows = has_rows || shares_rows;
    if (shares_rows || is_fixed(x.type)) settled = broadcast(settled, x.shape()).value_or(shape);
  }
  if (all_fixed) return Batching::fixed;
  return has_rows && row_shape(settled) == row_shape(shape) ? Batching::rows : Batching::ragged;
}

/// `x` as an operand of an op with that type and batching. For an op on rows, one row is enough.
Argument conform(const Argument& first, const ExprOrScalar& x, const TensorType& type,
                 Batching batching) {
  const bool by_rows = batching == Batching::rows;
  if (const auto* number = std::get_if<Scalar>(&x)) {
    Recorder& recorder = first.recorder;
    const ValueType filled = by_rows ? ValueType{recorder.intern(row_shape(type.shape), type.dtype)}
                                     : recorder.intern(type.shape, type.dtype, batching);
    return first.beside(record_full(recorder, filled, *number));
  }
  const auto expanded = [&](const Argument& y, const Shape& shape, bool ragged) {
    return y.shape() == shape ? y : first.beside(take(y, broadcast_layout(y, shape), ragged));
  };
  const Argument converted = first.beside(to(std::get<Expr>(x), type.dtype));
  if (!by_rows) return expanded(converted, type.shape, batching == Batching::ragged);
  if (converted.rank() < type.shape.rank()) {
    return expanded(as_fixed(converted), row_shape(type.shape), false);
  }
  return as_rows(
      expanded(as_rows(converted), with_extent(type.shape, 0, converted.shape()[0]), false));
}

}  // namespace

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  if (b.rank() == 0 || a == b) return a;
  if (a.rank() < b.rank()) return broadcast(b, a);
  Extents extents = extents_of(a);
  for (int axis = -b.rank(); axis < 0; ++axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) return std::nullopt;
    if (a[axis] == 1) extents[a.rank() + axis] = b[axis];
  }
  return shape_from(extents);
}

Shape common_shape(const Argument& first, const Shape& shape, const ExprOrScalar& x) {
  if (std::holds_alternative<Scalar>(x)) return shape;
  const Shape other = first.beside(std::get<Expr>(x)).shape();
  const std::optional<Shape> both = broadcast(shape, other);
  if (!both) {
    first.fail("shapes {} and {} do not broadcast in sample {}", shape, other, first.sample());
  }
  return *both;
}

DType promote(DType a, DType b) {
  constexpr std::array kOrder{DType::boolean,  DType::int64,   DType::float16,
                              DType::bfloat16, DType::float32, DType::float64};
  if (a != b && is_half(a) && is_half(b)) return DType::float32;  // Neither holds the other.
  return *std::max(std::ranges::find(kOrder, a), std::ranges::find(kOrder, b));
}

DType common_dtype(const Argument& first, const ExprOrScalar& x, const ExprOrScalar& y) {
  WeightedDType major = weigh(first, x);
  WeightedDType minor = weigh(first, y);
  if (major.weight == minor.weight) return promote(major.dtype, minor.dtype);
  if (major.weight < minor.weight) std::swap(major, minor);
  return kind(minor.dtype) > kind(major.dtype) ? minor.dtype : major.dtype;
}

Expr record_broadcast(Op op, const Argument& first, TypedOperands operands,
                      const TensorType& result) {
  const Batching batching = common_batching(first, operands, result.shape);
  const auto operand = [&](std::size_t i) {
    const auto& [x, dtype] = operands.begin()[i];
    return conform(first, x, {result.shape, dtype}, batching);
  };
  const auto record_all = [&](Operands all) {
    return batching == Batching::rows ? record_rows(op, all, result) : record(op, all, result);
  };
  if (operands.size() == 1) return record_all({operand(0)});
  if (operands.size() == 2) return record_all({operand(0), operand(1)});
  return record_all({operand(0), operand(1), operand(2)});
}

Shape with_matrices(const Shape& stack, Index rows, Index columns) {
  return with_extent(with_extent(stack, stack.rank() - 2, rows), stack.rank() - 1, columns);
}

std::pair<Argument, Argument> broadcast_matrices(const Argument& x, const Argument& y) {
  const auto stack = broadcast(with_matrices(x.shape(), 1, 1), with_matrices(y.shape(), 1, 1));
  if (!stack) x.fail("the leading axes of shapes {} and {} do not broadcast", x.shape(), y.shape());
  const auto stacked = [&](const Argument& z) {
    const Shape shape = with_matrices(*stack, z.shape()[-2], z.shape()[-1]);
    const bool ragged = !is_fixed(x.type) || !is_fixed(y.type);
    return z.beside(take(z, broadcast_layout(z, shape), ragged));
  };
  return {stacked(x), stacked(y)};
}

}  // namespace copse::detail
