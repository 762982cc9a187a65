#pragma once

// Records the ops that see a value as rows: the positions along its first axis. All of them take an
// operand of any `Batching`, and none but `combine_rows` copies anything.

#include <optional>
#include <span>

#include "ops/recording/record.h"

namespace copse::detail {

/// The elements of `x`, in a shape of the same size and with that batching.
Expr rearrange(const Argument& x, const Shape& shape, Batching batching);
/// `x` itself, if it has that batching already.
Argument as_rows(const Argument& x);
Argument as_fixed(const Argument& x);

/// Rows `start`, `start + step` and so on, as many as fill `shape`. Unless the result is rows, they
/// must be consecutive, and if `x` is rows there must then be just one.
Expr take_rows(const Argument& x, Index start, Index step, const Shape& shape, Batching batching);
/// The rows at some positions, which must be known on the host.
Expr pick_rows(const Argument& x, const Argument& positions);
/// The rows of all the parts, which fill `shape`. A part that lacks its first axis is one row.
Expr cat_rows(const Argument& first, std::span<const Expr> parts, const Shape& shape);

/// An `Op::segment_sum` or an `Op::segment_max` of all the rows. `shape` has the size of one.
Expr combine_rows(Op op, const Argument& x, const Shape& shape);
/// Likewise into `size` rows. `segments` must be known on the host.
Expr combine_rows(Op op, const Argument& x, const Argument& segments, Index size);

/// The parameter that `x` is, or `kNone`.
ParameterId parameter_in(const Argument& x);

}  // namespace copse::detail
