#include <cmath>
#include <limits>

#include <copse/ops.h>

#include "ops/recording/broadcast.h"

namespace copse {

using namespace detail;

namespace {

/// The sizes of one sample's attention. The last two are those of one head.
struct AttentionSizes {
  std::uint32_t heads, queries, keys, key_size, value_size;
};

Expr masked_scores(const Argument& scores, Expr mask) {
  const Argument given = scores.beside(mask);
  if (broadcast(scores.shape(), given.shape()) != scores.shape()) {
    scores.fail("a mask of shape {} does not broadcast to the scores' {} in sample {}",
                given.shape(), scores.shape(), scores.sample());
  }
  if (given.dtype() == DType::int64) {
    scores.fail(
        "a mask must be boolean, or reals to add to the scores, but is int64; try `mask > 0`");
  }
  if (given.dtype() != DType::boolean) return Expr(scores) + to(mask, scores.dtype());
  return where(mask, Expr(scores), -std::numeric_limits<double>::infinity());
}

// Each sample is one row of both products. They read the heads where those lie, so nothing is
// transposed.
Expr attend(const Argument& queries, const Argument& keys, const Argument& values,
            const AttentionSizes& sizes, const AttentionOptions& options, const Shape& result,
            Batching batching) {
  const auto [heads, n, m, key_size, value_size] = sizes;
  const DType dtype = queries.dtype();
  const MatrixOrder given{.interleaved = queries.rank() < 3};
  const double scale = options.scale.value_or(1 / std::sqrt(std::max<double>(key_size, 1)));
  const TensorType weights_type{{heads, n, m}, dtype};

  Expr scores = record_ragged({.op = Op::matmul, .orders = {given, given.flipped(), {}}},
                              {queries.beside(Expr(queries) * scale), keys}, weights_type,
                              Batching::ragged, ProductDims{n, key_size, m, heads});
  if (options.mask) scores = masked_scores(queries.beside(scores), *options.mask);
  const Expr weights =
      record_ragged({Op::attention_softmax}, {queries.beside(scores)}, weights_type,
                    Batching::ragged, RunDims{heads * n, m}, std::array{options.causal ? n : 0});
  return record_ragged({.op = Op::matmul, .orders = {{}, given, given}},
                       {queries.beside(dropout(weights, options.dropout)), values}, {result, dtype},
                       batching, ProductDims{n, m, value_size, heads});
}

}  // namespace

template <class>
Expr scaled_dot_product_attention(Expr queries, Expr keys, Expr values,
                                  const AttentionOptions& options) {
  const Composite op(queries, "scaled_dot_product_attention",
                     std::tie(queries, keys, values, options.heads, options.mask, options.causal,
                              options.scale, options.dropout));
  const Argument key_rows = op.beside(keys), value_rows = op.beside(values);
  op.require_real();
  key_rows.require_dtype(op.dtype(), "like the queries, the keys");
  value_rows.require_dtype(op.dtype(), "like the queries, the values");
  const Shape q = op.shape(), k = key_rows.shape(), v = value_rows.shape();
  const bool stacked = q.rank() == 3;
  if ((q.rank() != 2 && !stacked) || k.rank() != q.rank() || v.rank() != q.rank() ||
      q[-1] != k[-1] || k[-2] != v[-2] || (stacked && (q[0] != k[0] || q[0] != v[0]))) {
    op.fail(
        "takes queries [n, d], keys [m, d] and values [m, e], but got {}, {} and {} in sample {}",
        q, k, v, op.sample());
  }
  const Index parts = stacked ? 1 : options.heads;
  if (stacked ? options.heads != 1 && options.heads != q[0]
              : parts < 1 || q[-1] % parts != 0 || v[-1] % parts != 0) {
    op.fail("queries of shape {} and values of shape {} do not divide into {} heads", q, v,
            options.heads);
  }
  const AttentionSizes sizes{narrow(stacked ? q[0] : parts), narrow(q[-2]), narrow(k[-2]),
                             narrow(q[-1] / parts), narrow(v[-1] / parts)};
  const bool has_rows = !stacked && value_rows.batching() != Batching::ragged;
  return attend(op, key_rows, value_rows, sizes, options, with_extent(q, q.rank() - 1, v[-1]),
                has_rows ? Batching::rows : Batching::ragged);
}
template Expr scaled_dot_product_attention(Expr, Expr, Expr, const AttentionOptions&);

Expr attention(Expr query, std::span<const Expr> keys, std::span<const Expr> values,
               std::optional<double> scale) {
  const Composite op(query, "attention", std::tie(query, keys, values, scale));
  if (keys.empty() || keys.size() != values.size()) {
    op.fail("needs one or more keys and as many values, but got {} and {}", keys.size(),
            values.size());
  }
  const Shape key = op.beside(keys.front()).shape(), value = op.beside(values.front()).shape();
  if (op.rank() != 1 || key != op.shape()) {
    op.fail("the query and the keys must be vectors of one size, but have shapes {} and {}",
            op.shape(), key);
  }
  const Expr key_rows = stack(keys), value_rows = stack(values);
  const DType dtype =
      promote(promote(DType::float32, op.dtype()), promote(key_rows.dtype(), value_rows.dtype()));
  const auto converted = [&](Expr x) { return op.beside(to(x, dtype)); };
  return attend(converted(query), converted(key_rows), converted(value_rows),
                {1, 1, narrow(keys.size()), narrow(key.size()), narrow(value.size())},
                {.scale = scale}, value, Batching::fixed);
}

}  // namespace copse
