#include <copse/transformer.h>

#include "nn/layers/parts.h"
#include "ops/recording/record.h"

namespace copse {

using namespace detail;

namespace {

Index checked_heads(Index width, Index heads) {
  if (heads < 1 || width % heads != 0) {
    fail("MultiheadAttention", "a width of {} does not divide into {} heads", width, heads);
  }
  return heads;
}

const TransformerOptions& checked_options(const TransformerOptions& options) {
  if (options.activation == nullptr) fail("TransformerEncoderLayer", "the activation is null");
  return options;
}

}  // namespace

MultiheadAttention::MultiheadAttention(ParameterSet& parameters, const std::string& name,
                                       Index width, Index heads, double dropout)
    : heads_(checked_heads(width, heads)),
      dropout_(checked_rate(dropout, "MultiheadAttention", "dropout rate")),
      in_weight_(
          parameters.add(part_name(name, "in_proj_weight"), {3 * width, width}, init::glorot())),
      in_bias_(parameters.add(part_name(name, "in_proj_bias"), {3 * width}, init::constant(0))),
      out_(parameters, part_name(name, "out_proj"), width, width) {
  out_.bias.assign(Tensor(out_.bias.shape()));
}

Expr MultiheadAttention::operator()(Expr queries, Expr keys, Expr values,
                                    const AttentionCall& call) const {
  const Composite op(queries, "MultiheadAttention");
  const Index width = in_weight_.shape()[1];
  const auto project = [&](const Argument& x) {
    if (x.rank() != 2 || x.shape()[1] != width) {
      x.fail("takes matrices of shape [n, {}], but got {} in sample {}", width, x.shape(),
             x.sample());
    }
    return linear(x, in_weight_, in_bias_);
  };
  const Argument key_rows = op.beside(keys), value_rows = op.beside(values);
  const Expr q = project(op);
  const Expr k = key_rows.node == op.node ? q : project(key_rows);
  const Expr v = value_rows.node == key_rows.node ? k : project(value_rows);
  const auto part = [&](Expr all, Index i) { return slice(all, 1, i * width, (i + 1) * width); };
  return out_(scaled_dot_product_attention(part(q, 0), part(k, 1), part(v, 2),
                                           {.heads = heads_,
                                            .mask = call.visible,
                                            .causal = call.causal,
                                            .dropout = call.training ? dropout_ : 0}));
}

TransformerEncoderLayer::TransformerEncoderLayer(ParameterSet& parameters, const std::string& name,
                                                 Index width, Index heads, Index hidden,
                                                 const TransformerOptions& options)
    : options_(checked_options(options)),
      attention_(parameters, part_name(name, "self_attn"), width, heads, options.dropout),
      widen_(parameters, part_name(name, "linear1"), width, hidden),
      narrow_(parameters, part_name(name, "linear2"), hidden, width),
      first_norm_(parameters, part_name(name, "norm1"), width, options.epsilon),
      second_norm_(parameters, part_name(name, "norm2"), width, options.epsilon) {}

Expr TransformerEncoderLayer::operator()(Expr x, const AttentionCall& call) const {
  const auto drop = [&](Expr y) { return dropout(y, options_.dropout, call.training); };
  const auto residual = [&](Expr y, const LayerNorm& norm, const auto& block) {
    return options_.norm_first ? y + drop(block(norm(y))) : norm(y + drop(block(y)));
  };
  x = residual(x, first_norm_, [&](Expr y) { return attention_(y, call); });
  return residual(x, second_norm_,
                  [&](Expr y) { return narrow_(drop(options_.activation(widen_(y)))); });
}

}  // namespace copse
