#pragma once

// Attention layers for one sample, which is a matrix with a row for each position. They have
// PyTorch's parameter names and layout.

#include <optional>
#include <string>

#include <copse/normalization.h>

namespace copse {

/// What may differ between the calls of an attention layer.
struct AttentionCall {
  /// As `AttentionOptions::mask`. A boolean one is the opposite of PyTorch's `attn_mask`: it is
  /// true where a query may attend.
  std::optional<Expr> visible;
  bool causal = false;    ///< Whether query i sees only the keys up to i.
  bool training = false;  ///< Whether dropout applies.
};

class MultiheadAttention {
 public:
  /// Adds `name.in_proj_weight`, `name.in_proj_bias` and the layer `name.out_proj` to the set.
  /// `heads` must divide `width`, and `dropout` is the rate for the attention weights.
  MultiheadAttention(ParameterSet& parameters, const std::string& name, Index width, Index heads,
                     double dropout = 0);

  /// Self-attention, from `[n, width]` to the same.
  Expr operator()(Expr x, const AttentionCall& call = {}) const { return (*this)(x, x, x, call); }
  /// For queries `[n, width]`, and keys and values `[m, width]`. The three projections are one
  /// weight, by all of which each distinct argument is multiplied.
  Expr operator()(Expr queries, Expr keys, Expr values, const AttentionCall& call = {}) const;

 private:
  Index heads_;
  double dropout_;
  Parameter in_weight_, in_bias_;
  Linear out_;
};

struct TransformerOptions {
  Expr (*activation)(Expr) = relu;
  bool norm_first = false;  ///< Whether each block's norm comes before it, or after its residual.
  double dropout = 0;
  double epsilon = 1e-5;
};

/// Self-attention and then a feed-forward block, each with a residual connection and a layer norm.
class TransformerEncoderLayer {
 public:
  /// Adds the layers `self_attn`, `linear1`, `linear2`, `norm1` and `norm2` below `name`. `hidden`
  /// is the width within the feed-forward block.
  TransformerEncoderLayer(ParameterSet& parameters, const std::string& name, Index width,
                          Index heads, Index hidden, const TransformerOptions& options = {});

  /// From `[n, width]` to the same.
  Expr operator()(Expr x, const AttentionCall& call = {}) const;

 private:
  TransformerOptions options_;
  MultiheadAttention attention_;
  Linear widen_, narrow_;
  LayerNorm first_norm_, second_norm_;
};

}  // namespace copse
