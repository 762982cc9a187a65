#pragma once

#include <optional>
#include <span>

#include <copse/expr.h>

namespace copse {

struct AttentionOptions {
  /// Into how many equal parts the last axis of matrices is cut, each of which attends on its own.
  Index heads = 1;
  /// It broadcasts to `[heads, queries, keys]`. A boolean mask is true where a query may attend,
  /// and one of reals is added to the scores.
  std::optional<Expr> mask;
  bool causal = false;          ///< Whether query i sees only the keys up to i.
  std::optional<double> scale;  ///< Of the scores. The default is 1 over the root of a head's size.
  double dropout = 0;           ///< The rate for the weights. Leave it 0 outside training.
};

/// For each query, the values weighted by the softmax of its products with the keys. It takes
/// `[queries, heads * d]`, `[keys, heads * d]` and `[keys, heads * e]`, and gives
/// `[queries, heads * e]`. It also takes PyTorch's form, with the heads as a first axis of all
/// four. A query that may see no key gives zeros.
template <class = void>
Expr scaled_dot_product_attention(Expr queries, Expr keys, Expr values,
                                  const AttentionOptions& options = {});

/// The same for one query, which is a vector, and lists of one or more keys and values.
Expr attention(Expr query, std::span<const Expr> keys, std::span<const Expr> values,
               std::optional<double> scale = {});

}  // namespace copse
