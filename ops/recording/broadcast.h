#pragma once

// Brings operands to one shape and one dtype.

#include <optional>

#include <copse/ops/elementwise.h>

#include "ops/recording/record.h"

namespace copse::detail {

/// Nothing if the shapes do not broadcast.
std::optional<Shape> broadcast(const Shape& a, const Shape& b);
/// `shape` broadcast with that of `x`. Throws in the name of `first`'s op if they do not.
Shape common_shape(const Argument& first, const Shape& shape, const ExprOrScalar& x);

/// The dtype that holds the values of both.
DType promote(DType a, DType b);
/// PyTorch's rule for an elementwise op: a number, or a tensor of rank 0 beside a larger one,
/// widens the other's dtype only if it is of a greater kind.
DType common_dtype(const Argument& first, const ExprOrScalar& x, const ExprOrScalar& y);

/// Records an elementwise op whose result has that type. Each operand is first broadcast to it, and
/// converted to the dtype that stands beside it.
Expr record_broadcast(Op op, const Argument& first,
                      std::initializer_list<std::pair<ExprOrScalar, DType>> operands,
                      const TensorType& result);

/// `stack` with its last two extents replaced.
Shape with_matrices(const Shape& stack, Index rows, Index columns);
/// Two stacks of matrices, broadcast along all but their last two axes.
std::pair<Argument, Argument> broadcast_matrices(const Argument& x, const Argument& y);

}  // namespace copse::detail
