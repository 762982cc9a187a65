#include "ops/recording/broadcast.h"

#include <copse/ops/shapes.h>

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

}  // namespace

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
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
  if (!both) first.fail("shapes {} and {} do not broadcast", shape, other);
  return *both;
}

DType promote(DType a, DType b) {
  constexpr std::array kOrder{DType::boolean, DType::int64, DType::float16, DType::float32,
                              DType::float64};
  return *std::max(std::ranges::find(kOrder, a), std::ranges::find(kOrder, b));
}

DType common_dtype(const Argument& first, const ExprOrScalar& x, const ExprOrScalar& y) {
  WeightedDType major = weigh(first, x);
  WeightedDType minor = weigh(first, y);
  if (major.weight == minor.weight) return promote(major.dtype, minor.dtype);
  if (major.weight < minor.weight) std::swap(major, minor);
  return kind(minor.dtype) > kind(major.dtype) ? minor.dtype : major.dtype;
}

Argument conform(const Argument& first, const ExprOrScalar& x, const TensorType& type) {
  if (const auto* number = std::get_if<Scalar>(&x)) {
    return first.beside(
        record_full(first.recorder, first.recorder.intern(type.shape, type.dtype), *number));
  }
  const Argument converted = first.beside(to(std::get<Expr>(x), type.dtype));
  return converted.shape() == type.shape ? converted : first.beside(expand(converted, type.shape));
}

Shape with_matrices(const Shape& stack, Index rows, Index columns) {
  return with_extent(with_extent(stack, stack.rank() - 2, rows), stack.rank() - 1, columns);
}

std::pair<Argument, Argument> broadcast_matrices(const Argument& x, const Argument& y) {
  const auto stack = broadcast(with_matrices(x.shape(), 1, 1), with_matrices(y.shape(), 1, 1));
  if (!stack) x.fail("the leading axes of shapes {} and {} do not broadcast", x.shape(), y.shape());
  const auto stacked = [&](const Argument& z) {
    return z.beside(expand(z, with_matrices(*stack, z.shape()[-2], z.shape()[-1])));
  };
  return {stacked(x), stacked(y)};
}

}  // namespace copse::detail
