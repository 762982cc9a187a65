#pragma once

#include <initializer_list>
#include <optional>
#include <span>

#include <copse/expr.h>

namespace copse {

/// Reductions over the axes `dims`, or over all if there are none. `keepdim` leaves those axes in
/// the shape, with extent 1.
Expr sum(Expr x, const IndexList& dims = {}, bool keepdim = false);
Expr mean(Expr x, const IndexList& dims = {}, bool keepdim = false);
/// Divides by the number of elements less `correction`.
Expr var(Expr x, const IndexList& dims = {}, double correction = 1, bool keepdim = false);
/// The Euclidean norm. Its gradient at the origin is 0.
Expr norm(Expr x, const IndexList& dims = {}, bool keepdim = false);
Expr logsumexp(Expr x, const IndexList& dims = {}, bool keepdim = false);
/// PyTorch's `amax` and `amin`: NaN wins, and ties share the gradient equally.
Expr max(Expr x, const IndexList& dims = {}, bool keepdim = false);
Expr min(Expr x, const IndexList& dims = {}, bool keepdim = false);
/// The position of the first extreme along `dim`, or among all elements in row-major order.
Expr argmax(Expr x, std::optional<int> dim = {}, bool keepdim = false);
Expr argmin(Expr x, std::optional<int> dim = {}, bool keepdim = false);

/// The sums over axis 1 and over axis 0, which are kept.
Expr row_sum(Expr x);
Expr col_sum(Expr x);
/// The sum of squares over the last two axes.
Expr squared_frobenius(Expr x);
/// The norm of `x - y` along `dim`, which is kept.
Expr euclidean_distance(Expr x, Expr y, int dim);

Expr softmax(Expr x, int dim = -1);
Expr log_softmax(Expr x, int dim = -1);
/// `(x - mean) / sqrt(var + epsilon)` over `dims`, with the unbiased variance.
Expr standardize(Expr x, const IndexList& dims, double epsilon);
/// Likewise over the last axes, which have the shape `normalized`, with the biased variance.
/// `weight` and `bias` have that shape too.
Expr layer_norm(Expr x, const Shape& normalized, std::optional<Expr> weight = {},
                std::optional<Expr> bias = {}, double epsilon = 1e-5);

// These take lists of one or more values, and lists of all lengths batch together.

/// The elementwise sum or mean of values of one shape.
Expr sum(std::span<const Expr> terms);
inline Expr sum(std::initializer_list<Expr> terms) {
  return sum(std::span(terms.begin(), terms.size()));
}
Expr mean(std::span<const Expr> terms);
inline Expr mean(std::initializer_list<Expr> terms) {
  return mean(std::span(terms.begin(), terms.size()));
}
/// The sum of `values`, weighted by the softmax of the products of the vector `query` with `keys`.
/// Those are multiplied by `scale`, which is 1 over the root of the query's size unless given. If
/// all are minus infinity, the result is zero.
Expr attention(Expr query, std::span<const Expr> keys, std::span<const Expr> values,
               std::optional<double> scale = {});

}  // namespace copse
