#pragma once

// What a device must be able to compute. The op table maps each op to a case of these enums, and
// devices switch over them with no `default`, so one that lacks a case does not compile.

#include <cstdint>

namespace copse::detail {

/// The loops that a device has.
enum class KernelKind : std::uint8_t {
  none,           ///< For an op that never runs.
  copy,           ///< Lays the operands side by side.
  fill,           ///< Repeats a constant.
  dropout_mask,   ///< Draws zeros and scales at random.
  convert,        ///< Changes the dtype.
  where,          ///< Takes each element from one of two operands.
  map,            ///< Applies an `ElementFunction`.
  list_sum,       ///< Adds up each row's terms. No terms give zero.
  list_max,       ///< The elementwise maximum of each row's terms.
  take_strided,   ///< Reads the elements that a `Strides` walks over.
  add_strided,    ///< Adds to those elements, starting from zero.
  gather,         ///< Picks positions along an axis.
  scatter,        ///< Adds to positions along an axis, starting from zero.
  expand,         ///< Makes a run out of each element.
  runs,           ///< Applies a `RunFunction`.
  cell,           ///< Runs the steps of a `CellProgram`, which are of the kinds above.
  matmul,         ///< Multiplies two matrices that both differ from row to row.
  linear,         ///< Multiplies each row by a weight.
  outer_product,  ///< Adds a sum of outer products to a weight's gradient.
  accumulate,     ///< Adds rows to a parameter's gradient.
  custom,         ///< Calls a user's function, on the host.
};

/// Functions of one element of one or two operands. scalar_maths.h defines them.
enum class ElementFunction : std::uint8_t {
  add,
  subtract,
  subtract_from,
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
  leaky_relu,
  elu,
  gelu,
  sqrt,
  rsqrt,
  exp,
  log,
  log1p,
  sin,
  cos,
  atan,
  tanh,
  sigmoid,
  tanh_gradient,
  sigmoid_gradient,
  relu_gradient,
  leaky_relu_slope,
  elu_slope,
  gelu_slope,
};
constexpr ElementFunction kLastElementFunction = ElementFunction::gelu_slope;

/// Functions of a run of consecutive elements.
enum class RunFunction : std::uint8_t {
  sum,
  max,
  argmax,
  topk,
  softmax,
  attention_softmax,
  log_softmax,
  layer_norm,
  cross_entropy,
  softmax_gradient,
  layer_norm_gradient,
  cross_entropy_gradient,
};

/// A kind of kernel, and its function if it applies one.
struct Computation {
  constexpr Computation(KernelKind loop, ElementFunction combine = {})
      : kind(loop), element(combine) {}
  constexpr Computation(ElementFunction function) : kind(KernelKind::map), element(function) {}
  constexpr Computation(RunFunction function) : kind(KernelKind::runs), run(function) {}

  constexpr bool operator==(const Computation&) const = default;

  KernelKind kind;
  ElementFunction element{};  ///< For a map; for a list, what combines two terms.
  RunFunction run{};
};

}  // namespace copse::detail
