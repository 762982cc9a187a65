#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include <copse/ops/attention.h>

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

struct TopK {
  Expr values;
  Expr indices;  ///< Of int64.
};
/// The `k` largest elements along `dim` and their positions, the largest first. NaN counts as
/// largest, and of equal ones the first comes first.
template <class = void>
TopK topk(Expr x, Index k, int dim = -1);

/// The sums over axis 1 and over axis 0, which are kept.
Expr row_sum(Expr x);
Expr col_sum(Expr x);
/// The sum of squares over the last two axes.
Expr squared_frobenius(Expr x);
/// The norm of `x - y` along `dim`, which is kept.
Expr euclidean_distance(Expr x, Expr y, int dim);
/// The cosine of the angle between vectors along `dim`, which is removed. The operands broadcast,
/// and a norm counts as at least `epsilon`.
template <class = void>
Expr cosine_similarity(Expr x, Expr y, int dim = -1, double epsilon = 1e-8);

Expr softmax(Expr x, int dim = -1);
Expr log_softmax(Expr x, int dim = -1);
/// `(x - mean) / sqrt(var + epsilon)` over `dims`, with the unbiased variance.
Expr standardize(Expr x, const IndexList& dims, double epsilon);
/// Likewise over the last axes, which have the shape `normalized`, with the biased variance.
/// `weight` and `bias` have that shape too.
Expr layer_norm(Expr x, const Shape& normalized, std::optional<Expr> weight = {},
                std::optional<Expr> bias = {}, double epsilon = 1e-5);

// These take lists, of one or more values unless they say otherwise. All lengths batch together.

/// The elementwise sum or mean of values of one shape.
Expr sum(std::span<const Expr> terms);
inline Expr sum(std::initializer_list<Expr> terms) {
  return sum(std::span(terms.begin(), terms.size()));
}
Expr mean(std::span<const Expr> terms);
inline Expr mean(std::initializer_list<Expr> terms) {
  return mean(std::span(terms.begin(), terms.size()));
}
/// A sum that may have no terms, and is then float32 zeros. Any terms must have that shape.
Expr sum(Graph& graph, std::span<const Expr> terms, const Shape& shape);
/// The elementwise maximum. NaN wins, and ties share the gradient equally.
template <class = void>
Expr max(std::span<const Expr> terms);
template <std::size_t Count>
requires(Count > 1) Expr max(const Expr (&terms)[Count]) {
  return max(std::span<const Expr>(terms));
}
/// The softmax across the list, element by element. An empty list gives an empty one.
template <class = void>
std::vector<Expr> softmax(std::span<const Expr> terms);
template <std::size_t Count>
requires(Count > 1) std::vector<Expr> softmax(const Expr (&terms)[Count]) {
  return softmax(std::span<const Expr>(terms));
}

}  // namespace copse
