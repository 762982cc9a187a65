#pragma once

#include <array>
#include <cstdint>

namespace copse::detail {

enum class Op : std::uint8_t {
  // Recorded ops.
  input,
  parameter,
  lookup,
  slice,
  full,
  dropout_mask,
  cat,
  sum,
  expand,
  reduce_sum,
  add,
  subtract,
  multiply,
  divide,
  negate,
  tanh,
  sigmoid,
  relu,
  exp,
  log,
  softmax,
  cross_entropy,
  linear,
  matmul,
  call,
  // Ops that only the rewriting passes emit.
  copy,
  transpose,
  tanh_gradient,
  sigmoid_gradient,
  relu_gradient,
  cross_entropy_gradient,
  linear_transposed,
  accumulate,
  accumulate_outer,
};

/// How an op treats the rows of a batch, one row being one node's value.
enum class Form : std::uint8_t {
  view,         ///< Names memory that exists already, so it needs no kernel.
  elementwise,  ///< Each element depends on the same element of the operands.
  rowwise,      ///< Each row depends on the same row of the operands.
  product,      ///< Heavy: what policies count, and never fused with the forms above.
};

/// Whether two nodes with equal signatures and arguments have the same value.
enum class Purity : std::uint8_t { pure, unique };

constexpr std::uint8_t kPlain = 12, kTranscendental = 50, kRandom = 250;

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
    {Op::full, "full", Form::rowwise, 1},  // Data: the value.
    {Op::dropout_mask, "dropout_mask", Form::rowwise, 6, kRandom,
     Purity::unique},  // Data: `MaskData`.
    {Op::cat, "cat", Form::rowwise},
    {Op::sum, "sum", Form::rowwise},
    {Op::expand, "expand", Form::rowwise},
    {Op::reduce_sum, "reduce_sum", Form::rowwise},
    {Op::add, "add", Form::elementwise},
    {Op::subtract, "subtract", Form::elementwise},
    {Op::multiply, "multiply", Form::elementwise},
    {Op::divide, "divide", Form::elementwise},
    {Op::negate, "negate", Form::elementwise},
    {Op::tanh, "tanh", Form::elementwise, 0, kTranscendental},
    {Op::sigmoid, "sigmoid", Form::elementwise, 0, kTranscendental},
    {Op::relu, "relu", Form::elementwise},
    {Op::exp, "exp", Form::elementwise, 0, kTranscendental},
    {Op::log, "log", Form::elementwise, 0, kTranscendental},
    {Op::softmax, "softmax", Form::rowwise, 0, kTranscendental},
    {Op::cross_entropy, "cross_entropy", Form::rowwise, 1, kTranscendental},  // Data: the label.
    {Op::linear, "linear", Form::product},
    {Op::matmul, "matmul", Form::product},
    {Op::call, "call", Form::product},  // A traced cell. Merging replaces it by its body.
    {Op::copy, "copy", Form::elementwise},
    {Op::transpose, "transpose", Form::rowwise},
    // The next three take the forward result and its gradient.
    {Op::tanh_gradient, "tanh_gradient", Form::elementwise},
    {Op::sigmoid_gradient, "sigmoid_gradient", Form::elementwise},
    {Op::relu_gradient, "relu_gradient", Form::elementwise},
    // Takes the logits and the loss's gradient. Data: the label.
    {Op::cross_entropy_gradient, "cross_entropy_gradient", Form::rowwise, 1, kTranscendental},
    {Op::linear_transposed, "linear_transposed", Form::product},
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
constexpr bool is_product(Op op) { return info(op).form == Form::product; }
constexpr bool is_view(Op op) { return info(op).form == Form::view; }
/// Whether the op adds to a parameter's gradient rather than yielding a value.
constexpr bool is_accumulation(Op op) { return op == Op::accumulate || op == Op::accumulate_outer; }
/// Whether a user's call can put the op on a tape.
constexpr bool is_recorded(Op op) { return op < Op::copy; }

}  // namespace copse::detail
