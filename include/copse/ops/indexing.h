#pragma once

// Indices are int64 values and masks boolean ones, computed or constant, and they may
// differ from sample to sample. An index out of range throws when the op runs, naming the sample.
// The formulas are for `dim` 0.

#include <copse/ops/elementwise.h>

namespace copse {

/// `out[k] = x[index[k]]`, for a vector of indices. If `x` is a `Graph::parameter` and `dim` is 0,
/// its gradient is sparse, as a lookup's is.
Expr index_select(Expr x, int dim, Expr index);
/// `out[k, j] = x[index[k, j], j]`, in the shape of `index`.
Expr gather(Expr x, int dim, Expr index);
/// Zeros with `size` positions along `dim`, then `out[index[k]] += x[k]`.
Expr segment_sum(Expr x, int dim, Expr index, Index size);
/// Likewise the mean and the maximum of each segment. An empty one gives zeros, and ties for the
/// maximum share its gradient.
template <class = void>
Expr segment_mean(Expr x, int dim, Expr index, Index size);
template <class = void>
Expr segment_max(Expr x, int dim, Expr index, Index size, CallSite site = {});
/// The softmax among the positions of each segment, in the shape of `x`. Like `segment_max`, it
/// first evaluates an index that is computed rather than constant.
template <class = void>
Expr segment_softmax(Expr x, int dim, Expr index, Index size, CallSite site = {});
/// `segment_sum` with an index per element: `out[index[k, j], j] += x[k, j]`.
Expr scatter_sum(Expr x, int dim, Expr index, Index size);
/// `x`, then `out[index[k]] += source[k]`.
Expr index_add(Expr x, int dim, Expr index, Expr source);
/// `x`, then `out[index[k]] = value`. A negative index counts from the end.
Expr index_fill(Expr x, int dim, Expr index, Scalar value);
/// `value` where `mask`, broadcast to the shape of `x`, is true.
Expr masked_fill(Expr x, Expr mask, Scalar value);

// The shapes of the next three depend on data, so they first evaluate their `mask`, their `repeats`
// or, without `classes`, their indices.

/// The elements under true entries, in row-major order. Both operands broadcast.
Expr masked_select(Expr x, Expr mask, CallSite site = {});
/// Position `k` of an axis, `repeats[k]` times in a row. A single count serves all positions.
Expr repeat_interleave(Expr x, Expr repeats, int dim, CallSite site = {});
/// Appends an axis of int64 that is 1 at each index. With -1 classes, the largest index is the
/// last.
Expr one_hot(Expr x, Index classes = -1, CallSite site = {});

/// A sparse tensor in coordinate format.
struct SparseCoo {
  Expr indices;  ///< `[rank, entries]`.
  Expr values;   ///< `[entries]`.
  Shape shape;
};

/// Checks that the shapes fit each other.
SparseCoo sparse_coo(Expr indices, Expr values, const Shape& shape);
/// Entries with the same coordinates add up.
Expr to_dense(const SparseCoo& x);

}  // namespace copse
