#pragma once

// Reshaping only names memory, as does selecting, slicing or joining along the first axis of a
// matrix. Most of the others copy.

#include <array>
#include <initializer_list>
#include <span>

#include <copse/expr.h>

namespace copse {

/// The same elements in row-major order. One extent may be -1, to take what is left.
Expr reshape(Expr x, const IndexList& shape);
/// Values never change, so this is `reshape`.
Expr view(Expr x, const IndexList& shape);
/// Merges the axes from `start` to `end`, both included.
Expr flatten(Expr x, int start = 0, int end = -1);
/// Merges the last `count` axes.
Expr flatten_last(Expr x, int count);
/// Removes an axis if its extent is 1; adds one of extent 1.
Expr squeeze(Expr x, int dim);
Expr unsqueeze(Expr x, int dim);

Expr transpose(Expr x, int dim0, int dim1);
/// Swaps the first two axes, at any rank from 2.
Expr t(Expr x);
/// Axis `i` of the result is axis `dims[i]` of `x`.
Expr permute(Expr x, const IndexList& dims);
/// Broadcasts. An extent of -1 keeps that of `x`.
Expr expand(Expr x, const IndexList& shape);
Expr expand_as(Expr x, Expr other);

/// Position `index` of an axis, which is removed. A negative one counts from the end.
Expr select(Expr x, int dim, Index index);
/// Every `step`th position from `start` up to `end`. As in Python, negative bounds count from the
/// end, and bounds are clipped. Samples batch whatever their `start`, but for unit steps along a
/// vector or along a matrix's columns.
Expr slice(Expr x, int dim, Index start, Index end, Index step = 1);
/// Cuts an axis, by default the first, into as many equal parts as `parts` has room for.
void split(Expr x, std::span<Expr> parts);
void split(Expr x, std::span<Expr> parts, int dim);
/// As in `auto [i, o, u] = split<3>(gates);`.
template <std::size_t Count>
std::array<Expr, Count> split(Expr x) {
  std::array<Expr, Count> parts;
  split(x, parts);
  return parts;
}
template <std::size_t Count>
std::array<Expr, Count> split(Expr x, int dim) {
  std::array<Expr, Count> parts;
  split(x, parts, dim);
  return parts;
}

/// Joins values along an axis. A scalar counts as a vector of one element.
Expr cat(std::span<const Expr> parts, int dim = 0);
inline Expr cat(std::initializer_list<Expr> parts, int dim = 0) {
  return cat(std::span(parts.begin(), parts.size()), dim);
}
inline Expr cat(Expr x, Expr y, int dim = 0) { return cat({x, y}, dim); }
/// Joins values of one shape along a new axis.
Expr stack(std::span<const Expr> parts, int dim = 0);
inline Expr stack(std::initializer_list<Expr> parts, int dim = 0) {
  return stack(std::span(parts.begin(), parts.size()), dim);
}

}  // namespace copse
