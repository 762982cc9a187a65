#pragma once

// The primitive ops, and every fact about each. docs/adding-an-op.md says how to add one.

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/ir/computation.h"

namespace copse::detail {

/// Their order means nothing. `describe` says what each one is.
enum class Op : std::uint8_t {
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
  list,         ///< Elementwise over any number of terms, which may differ from row to row.
  product,      ///< Heavy: what policies count, and never fused with the forms above.
  opaque,       ///< Treated as heavy, since its cost is unknown.
};

/// Facts that hold for some ops. They combine with `|`.
enum OpTrait : std::uint16_t {
  kUnique = 1U << 0U,       ///< Two nodes are never repeats, even with the same arguments.
  kDerived = 1U << 1U,      ///< Only differentiation emits it; no tape has it.
  kRefuses = 1U << 2U,      ///< It may reject the values of its operands, with `RowRefused`.
  kMoves = 1U << 3U,        ///< It only moves elements, so the profile counts it as copying.
  kReal = 1U << 4U,         ///< It converts integers and booleans to float32 first.
  kNoBooleans = 1U << 5U,   ///< It rejects booleans.
  kCompares = 1U << 6U,     ///< Its result is boolean.
  kParameter = 1U << 7U,    ///< It stands for a parameter, multiplies by one, or adds to one.
  kAccumulates = 1U << 8U,  ///< It adds to its parameter's gradient, and yields no value.
  kTapeOnly = 1U << 9U,     ///< Merging replaces it, so no instruction has it.
};

/// The facts about an op. What a whole bucket shares, such as a weight, is no operand but part of
/// its signature.
struct OpInfo {
  static constexpr std::uint8_t kAny = UINT8_MAX;

  const char* name = nullptr;  ///< As users see it, in errors and profiles.
  Form form{};
  Computation computation = KernelKind::none;
  std::uint8_t operands = 0;          ///< How many an instruction has, or `kAny`.
  std::uint8_t work_per_element = 0;  ///< See `work` in cost.h.
  std::uint16_t traits = 0;
  /// The words that each node holds beside its operands, such as a label. Nodes merge even if their
  /// data differ.
  std::uint8_t data_words = 0;
};

/// The op table. It is a switch so that an op without a row does not compile.
constexpr OpInfo describe(Op op) {
  using enum Form;
  using K = KernelKind;
  using E = ElementFunction;
  using R = RunFunction;
  constexpr std::uint8_t kAny = OpInfo::kAny;
  // Work per element: an addition's, an exponential's, and that of a loop without SIMD.
  constexpr std::uint8_t kLight = 12, kDear = 50, kScalar = 250;

  // clang-format off
  switch (op) {
    // The data of an input is where its elements start, and that of a lookup is the table's row.
    case Op::input:      return {"input",      view, K::none, 0, 0, kUnique, 1};
    case Op::parameter:  return {"parameter",  view, K::none, 0, 0, kParameter};
    case Op::lookup:     return {"lookup",     view, K::none, 0, 0, kParameter, 1};
    case Op::slice:      return {"slice",      view, K::none, 1, 0, kTapeOnly};

    // Their data are a `fill_pattern` and a `MaskData`.
    case Op::full:         return {"full",         rowwise, K::fill,         0, kLight,  0,       2};
    case Op::dropout_mask: return {"dropout_mask", rowwise, K::dropout_mask, 0, kScalar, kUnique, 6};

    // The data of a watch is its `WatcherId`. The condition of a `where` is its last operand.
    case Op::copy:       return {"copy",       elementwise, K::copy,       1, kLight, kMoves};
    case Op::watch:      return {"watch",      elementwise, K::copy,       1, kLight, kUnique, 1};
    case Op::convert:    return {"to",         elementwise, K::convert,    1, kLight};
    case Op::where:      return {"where",      elementwise, K::where,      3, kLight};

    case Op::add:        return {"add",        elementwise, E::add,        2, kLight};
    case Op::subtract:   return {"sub",        elementwise, E::subtract,   2, kLight, kNoBooleans};
    case Op::multiply:   return {"mul",        elementwise, E::multiply,   2, kLight};
    case Op::divide:     return {"div",        elementwise, E::divide,     2, kLight, kReal};
    case Op::pow:        return {"pow",        elementwise, E::pow,        2, kScalar};
    case Op::minimum:    return {"minimum",    elementwise, E::minimum,    2, kLight};
    case Op::maximum:    return {"maximum",    elementwise, E::maximum,    2, kLight};
    case Op::equal:      return {"eq",         elementwise, E::equal,      2, kLight, kCompares};
    case Op::less:       return {"lt",         elementwise, E::less,       2, kLight, kCompares};
    case Op::less_equal: return {"le",         elementwise, E::less_equal, 2, kLight, kCompares};

    case Op::negate:     return {"neg",        elementwise, E::negate,     1, kLight, kNoBooleans};
    case Op::abs:        return {"abs",        elementwise, E::abs,        1, kLight};
    case Op::relu:       return {"relu",       elementwise, E::relu,       1, kLight};
    case Op::sqrt:       return {"sqrt",       elementwise, E::sqrt,       1, kLight, kReal};
    case Op::exp:        return {"exp",        elementwise, E::exp,        1, kDear,  kReal};
    case Op::log:        return {"log",        elementwise, E::log,        1, kDear,  kReal};
    case Op::log1p:      return {"log1p",      elementwise, E::log1p,      1, kDear,  kReal};
    case Op::sin:        return {"sin",        elementwise, E::sin,        1, kDear,  kReal};
    case Op::cos:        return {"cos",        elementwise, E::cos,        1, kDear,  kReal};
    case Op::atan:       return {"atan",       elementwise, E::atan,       1, kDear,  kReal};
    case Op::tanh:       return {"tanh",       elementwise, E::tanh,       1, kDear,  kReal};
    case Op::sigmoid:    return {"sigmoid",    elementwise, E::sigmoid,    1, kDear,  kReal};
    case Op::normal_cdf: return {"normal_cdf", elementwise, E::normal_cdf, 1, kDear,  kReal};

    // An instruction holds all the terms of a list as one operand. `largest` has no gradient.
    case Op::cat:        return {"cat",     rowwise, K::copy,                   kAny, kLight, kMoves};
    case Op::sum:        return {"sum",     list,    {K::list_sum, E::add},     1,    kLight};
    case Op::largest:    return {"largest", list,    {K::list_max, E::maximum}, 1,    kLight};

    // In each of these pairs, one is the gradient of the other. The data of the first two is a
    // `Strides`, and the second operand of the other two holds their indices.
    case Op::take_strided: return {"take_strided", rowwise, K::take_strided, 1, kDear, kMoves, 13};
    case Op::add_strided:  return {"add_strided",  rowwise, K::add_strided,  1, kDear, 0,      13};
    case Op::gather:       return {"gather",       rowwise, K::gather,  2, kDear, kRefuses | kMoves};
    case Op::scatter:      return {"scatter",      rowwise, K::scatter, 2, kDear, kRefuses};

    // These see a row as runs: see `RunDims`. The data of a cross-entropy is the label.
    case Op::expand:        return {"expand",        rowwise, K::expand,        1, kLight};
    case Op::reduce_sum:    return {"reduce_sum",    rowwise, R::sum,           1, kLight};
    case Op::reduce_max:    return {"reduce_max",    rowwise, R::max,           1, kLight};
    case Op::argmax:        return {"argmax",        rowwise, R::argmax,        1, kDear};
    case Op::softmax:       return {"softmax",       rowwise, R::softmax,       1, kDear};
    case Op::log_softmax:   return {"log_softmax",   rowwise, R::log_softmax,   1, kDear};
    case Op::cross_entropy: return {"cross_entropy", rowwise, R::cross_entropy, 1, kDear, 0, 1};

    // A weight times a vector, and a vector times a weight: see `LinearView`.
    case Op::linear:            return {"linear",            product, K::linear, kAny, 0, kParameter};
    case Op::linear_transposed: return {"linear_transposed", product, K::linear, 1,    0, kParameter};
    case Op::matmul:            return {"matmul",            product, K::matmul, 2,    0};

    // A call of a traced cell, and a call of a user's `CustomOp`.
    case Op::call:   return {"call",   opaque, K::none,   kAny, 0,       kTapeOnly};
    case Op::custom: return {"custom", opaque, K::custom, kAny, kScalar, kRefuses};

    // The next three take the forward result and its gradient.
    case Op::tanh_gradient:
      return {"tanh_gradient", elementwise, E::tanh_gradient, 2, kLight, kDerived};
    case Op::sigmoid_gradient:
      return {"sigmoid_gradient", elementwise, E::sigmoid_gradient, 2, kLight, kDerived};
    case Op::relu_gradient:
      return {"relu_gradient", elementwise, E::relu_gradient, 2, kLight, kDerived};
    // Takes the logits and the gradient of the loss. Its data is the label.
    case Op::cross_entropy_gradient:
      return {"cross_entropy_gradient", rowwise, R::cross_entropy_gradient, 2, kDear, kDerived, 1};
    // Takes all the inputs, the result and the result's gradient.
    case Op::custom_gradient:
      return {"custom_gradient", opaque, K::custom, kAny, kScalar, kDerived};

    // See `AccumulateView` and `OuterProductView`.
    case Op::accumulate:
      return {"accumulate", rowwise, K::accumulate, 1, kLight, kDerived | kParameter | kAccumulates, 1};
    case Op::accumulate_outer:
      return {"accumulate_outer", product, K::outer_product, kAny, 0, kDerived | kParameter | kAccumulates};
  }
  // clang-format on
  return {};  // Beyond the last op.
}

inline constexpr std::size_t kOpCount = [] {
  std::uint8_t count = 0;
  while (describe(Op{count}).name != nullptr) ++count;
  return count;
}();

/// The table as an array, which is quicker to read than the switch.
inline constexpr auto kOps = [] {
  std::array<OpInfo, kOpCount> table;
  for (std::uint8_t i = 0; i < kOpCount; ++i) table[i] = describe(Op{i});
  return table;
}();

constexpr const OpInfo& info(Op op) { return kOps[static_cast<std::size_t>(op)]; }
constexpr bool has_trait(Op op, OpTrait trait) { return (info(op).traits & trait) != 0; }
constexpr KernelKind kernel_kind(Op op) { return info(op).computation.kind; }

constexpr bool is_view(Op op) { return info(op).form == Form::view; }
constexpr bool is_product(Op op) { return info(op).form == Form::product; }
constexpr bool is_heavy(Op op) { return is_product(op) || info(op).form == Form::opaque; }
/// Whether the op multiplies each row by a weight.
constexpr bool is_linear(Op op) { return kernel_kind(op) == KernelKind::linear; }

/// The elementwise op that combines two terms of a list op: `add` for `sum`.
constexpr Op pairwise_op(Op list_op) {
  const Computation wanted = info(list_op).computation.element;
  std::uint8_t i = 0;
  while (info(Op{i}).computation != wanted) ++i;
  return Op{i};
}

}  // namespace copse::detail
