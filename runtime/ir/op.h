#pragma once

#include <array>
#include <cstdint>

#include "runtime/tape/signature.h"

namespace copse::detail {

enum class Op : std::uint8_t {
  // Recorded ops.
  input,
  parameter,
  lookup,
  slice,
  full,
  dropout_mask,
  copy,
  watch,
  convert,
  where,
  add,
  subtract,
  multiply,
  divide,
  pow,
  minimum,
  maximum,
  equal,
  less,
  less_equal,
  negate,
  abs,
  relu,
  sqrt,
  exp,
  log,
  log1p,
  sin,
  cos,
  atan,
  tanh,
  sigmoid,
  normal_cdf,
  cat,
  sum,
  largest,
  take_strided,
  add_strided,
  gather,
  scatter,
  expand,
  reduce_sum,
  reduce_max,
  argmax,
  softmax,
  log_softmax,
  cross_entropy,
  linear,
  linear_transposed,
  matmul,
  call,
  custom,
  // Ops that only the rewriting passes emit.
  tanh_gradient,
  sigmoid_gradient,
  relu_gradient,
  cross_entropy_gradient,
  custom_gradient,
  accumulate,
  accumulate_outer,
};

/// How an op treats the rows of a batch, one row being one node's value.
enum class Form : std::uint8_t {
  view,         ///< Names memory that exists already, so it needs no kernel.
  elementwise,  ///< Each element depends on the same element of the operands.
  rowwise,      ///< Each row depends on the same row of the operands.
  list,         ///< Elementwise over any number of operands, which may differ from row to row.
  product,      ///< Heavy: what policies count, and never fused with the forms above.
  opaque,       ///< Treated as heavy, since its cost is unknown.
};

/// Whether two nodes with equal signatures and arguments have the same value.
enum class Purity : std::uint8_t { pure, unique };

constexpr std::uint8_t kPlain = 12, kTranscendental = 50, kRandom = 250, kScalarLoop = 250;

/// The facts about an op. Its operands are always stacked, a row per node. What a bucket shares,
/// such as a weight, is part of its signature.
struct OpInfo {
  Op op;
  const char* name;
  Form form;
  std::uint8_t data_words = 0;             ///< Per node, after its operands.
  std::uint8_t work_per_element = kPlain;  ///< See `work` in cost.h.
  Purity purity = Purity::pure;
};

inline constexpr auto kOps = std::to_array<OpInfo>({
    {Op::input, "input", Form::view, 1, 0, Purity::unique},  // Data: where its elements start.
    {Op::parameter, "parameter", Form::view},
    {Op::lookup, "lookup", Form::view, 1},  // Data: the row.
    {Op::slice, "slice", Form::view},

    {Op::full, "full", Form::rowwise, 2},  // Data: a `fill_pattern`.
    // Data: `MaskData`.
    {Op::dropout_mask, "dropout_mask", Form::rowwise, 6, kRandom, Purity::unique},

    {Op::copy, "copy", Form::elementwise},  // Of its first operand. It never reads a second.
    {Op::watch, "watch", Form::elementwise, 1, kPlain, Purity::unique},  // Data: its `Watcher`.
    {Op::convert, "to", Form::elementwise},
    {Op::where, "where", Form::elementwise},  // The condition is the last operand.

    {Op::add, "add", Form::elementwise},
    {Op::subtract, "sub", Form::elementwise},
    {Op::multiply, "mul", Form::elementwise},
    {Op::divide, "div", Form::elementwise},
    {Op::pow, "pow", Form::elementwise, 0, kScalarLoop},
    {Op::minimum, "minimum", Form::elementwise},
    {Op::maximum, "maximum", Form::elementwise},
    {Op::equal, "eq", Form::elementwise},
    {Op::less, "lt", Form::elementwise},
    {Op::less_equal, "le", Form::elementwise},

    {Op::negate, "neg", Form::elementwise},
    {Op::abs, "abs", Form::elementwise},
    {Op::relu, "relu", Form::elementwise},
    {Op::sqrt, "sqrt", Form::elementwise},
    {Op::exp, "exp", Form::elementwise, 0, kTranscendental},
    {Op::log, "log", Form::elementwise, 0, kTranscendental},
    {Op::log1p, "log1p", Form::elementwise, 0, kTranscendental},
    {Op::sin, "sin", Form::elementwise, 0, kTranscendental},
    {Op::cos, "cos", Form::elementwise, 0, kTranscendental},
    {Op::atan, "atan", Form::elementwise, 0, kTranscendental},
    {Op::tanh, "tanh", Form::elementwise, 0, kTranscendental},
    {Op::sigmoid, "sigmoid", Form::elementwise, 0, kTranscendental},
    {Op::normal_cdf, "normal_cdf", Form::elementwise, 0, kTranscendental},

    {Op::cat, "cat", Form::rowwise},
    {Op::sum, "sum", Form::list},
    {Op::largest, "largest", Form::list},  // It has no gradient.

    // Each of these pairs is the other's gradient. The first reads the elements that `Strides`
    // walks, which is its data, and the second adds to them, from zero.
    {Op::take_strided, "take_strided", Form::rowwise, 13, kTranscendental},
    {Op::add_strided, "add_strided", Form::rowwise, 13, kTranscendental},
    // The first picks `[m, count, n]` out of `[m, k, n]`, and the second adds the other way round.
    // The second operand has an index for each picked element, or just `count` of them.
    {Op::gather, "gather", Form::rowwise, 0, kTranscendental},
    {Op::scatter, "scatter", Form::rowwise, 0, kTranscendental},

    // These work on `m` runs of `k` elements. The first makes each run from one element.
    {Op::expand, "expand", Form::rowwise},
    {Op::reduce_sum, "reduce_sum", Form::rowwise},
    {Op::reduce_max, "reduce_max", Form::rowwise},
    {Op::argmax, "argmax", Form::rowwise, 0, kTranscendental},
    {Op::softmax, "softmax", Form::rowwise, 0, kTranscendental},
    {Op::log_softmax, "log_softmax", Form::rowwise, 0, kTranscendental},
    {Op::cross_entropy, "cross_entropy", Form::rowwise, 1, kTranscendental},  // Data: the label.

    {Op::linear, "linear", Form::product},                        // Weight times vector.
    {Op::linear_transposed, "linear_transposed", Form::product},  // Vector times weight.
    {Op::matmul, "matmul", Form::product},

    {Op::call, "call", Form::opaque},  // A traced cell. Merging replaces it by its body.
    {Op::custom, "custom", Form::opaque, 0, kScalarLoop},

    // The next three take the forward result and its gradient.
    {Op::tanh_gradient, "tanh_gradient", Form::elementwise},
    {Op::sigmoid_gradient, "sigmoid_gradient", Form::elementwise},
    {Op::relu_gradient, "relu_gradient", Form::elementwise},
    // Takes the logits and the loss's gradient. Data: the label.
    {Op::cross_entropy_gradient, "cross_entropy_gradient", Form::rowwise, 1, kTranscendental},
    // Of input `m`. Takes all the inputs, the result and its gradient.
    {Op::custom_gradient, "custom_gradient", Form::opaque, 0, kScalarLoop},

    // Adds each row to a parameter's gradient. Data: the row of the parameter.
    {Op::accumulate, "accumulate", Form::rowwise, 1},
    // Adds to a weight's gradient the outer product of the first operand with the others joined,
    // summed over all rows.
    {Op::accumulate_outer, "accumulate_outer", Form::product},
});

consteval bool ops_match_enum() {
  for (std::size_t i = 0; i < kOps.size(); ++i) {
    if (static_cast<std::size_t>(kOps[i].op) != i) return false;
  }
  return kOps.back().op == Op::accumulate_outer;
}
static_assert(ops_match_enum());

constexpr const OpInfo& info(Op op) { return kOps[static_cast<std::size_t>(op)]; }
constexpr const char* name_of(Op op, const Attributes& attributes) {
  return attributes.name != nullptr ? attributes.name : info(op).name;
}
constexpr bool is_product(Op op) { return info(op).form == Form::product; }
constexpr bool is_heavy(Op op) { return info(op).form >= Form::product; }
/// Whether the op multiplies each row by a weight.
constexpr bool is_linear(Op op) { return op == Op::linear || op == Op::linear_transposed; }
constexpr bool is_comparison(Op op) { return op >= Op::equal && op <= Op::less_equal; }
constexpr bool is_view(Op op) { return info(op).form == Form::view; }
/// Whether the op adds to a parameter's gradient rather than yielding a value.
constexpr bool is_accumulation(Op op) { return op == Op::accumulate || op == Op::accumulate_outer; }
/// Whether a user's call can put the op on a tape.
constexpr bool is_recorded(Op op) { return op < Op::tanh_gradient; }
/// Whether the op may refuse the values of its operands, with a `RowRefused`.
constexpr bool can_refuse(Op op) {
  return op == Op::gather || op == Op::scatter || op == Op::custom;
}

}  // namespace copse::detail
