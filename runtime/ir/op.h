#pragma once

// The primitive ops, and every fact about each. docs/internals/adding-an-op.md says how to add one.

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/ir/computation.h"

namespace copse::detail {

/// Their order means nothing. `describe` says what each one is.
enum class Op : std::uint8_t {
  input,
  stored,
  parameter,
  lookup,
  slice,
  reshape,
  take_rows,
  pick_rows,
  cat_rows,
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
  add_number,
  subtract_from_number,
  multiply_by_number,
  divide_by_number,
  leaky_relu,
  elu,
  negate,
  abs,
  relu,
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
  cat,
  sum,
  largest,
  segment_sum,
  segment_max,
  take_strided,
  add_strided,
  gather,
  scatter,
  lookup_computed,
  expand,
  reduce_sum,
  reduce_max,
  argmax,
  topk,
  softmax,
  attention_softmax,
  log_softmax,
  layer_norm,
  cross_entropy,
  linear,
  linear_transposed,
  matmul,
  call,
  cell,
  custom,
  tanh_gradient,
  sigmoid_gradient,
  relu_gradient,
  leaky_relu_slope,
  elu_slope,
  gelu_slope,
  softmax_gradient,
  layer_norm_gradient,
  cross_entropy_gradient,
  cell_gradient,
  custom_gradient,
  accumulate,
  accumulate_outer,
};

/// How an op treats the rows of a batch.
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
  kDerived = 1U << 1U,      ///< Only a pass emits it, such as differentiation; no tape has it.
  kRefuses = 1U << 2U,      ///< It may reject the values of its operands, with `RowRefused`.
  kMoves = 1U << 3U,        ///< It only moves elements, so the profile counts it as copying.
  kReal = 1U << 4U,         ///< It converts integers and booleans to float32 first.
  kNoBooleans = 1U << 5U,   ///< It rejects booleans.
  kCompares = 1U << 6U,     ///< Its result is boolean.
  kParameter = 1U << 7U,    ///< It stands for a parameter, multiplies by one, or adds to one.
  kAccumulates = 1U << 8U,  ///< It adds to its parameter's gradient, and yields no value.
  kTapeOnly = 1U << 9U,     ///< Merging replaces it, so no instruction has it.
  kNumber = 1U << 10U,      ///< Its data is a real number, as a `fill_pattern`.
  kRearranges = 1U << 11U,  ///< It merges by listing rows of its operands, and needs no kernel.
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
    // The data of an input is where its elements start, that of a stored value its place among the
    // `Bindings`, and that of a lookup the table's row.
    case Op::input:      return {"input",      view, K::none, 0, 0, kUnique, 1};
    case Op::stored:     return {"stored",     view, K::none, 0, 0, kUnique, 1};
    case Op::parameter:  return {"parameter",  view, K::none, 0, 0, kParameter};
    case Op::lookup:     return {"lookup",     view, K::none, 0, 0, kParameter, 1};
    case Op::slice:      return {"slice",      view, K::none, 1, 0, kTapeOnly};

    // These change a value's shape or `Batching`, or choose along its first axis. The data of
    // `take_rows` is a start and a step. The second operand of `pick_rows` holds the positions.
    case Op::reshape:    return {"reshape",    rowwise, K::none, 1,    0, kTapeOnly | kRearranges};
    case Op::take_rows:  return {"take_rows",  rowwise, K::none, 1,    0, kTapeOnly | kRearranges, 2};
    case Op::pick_rows:  return {"pick_rows",  rowwise, K::none, 2,    0, kTapeOnly | kRearranges | kRefuses};
    case Op::cat_rows:   return {"cat_rows",   rowwise, K::none, kAny, 0, kTapeOnly | kRearranges};

    // Their data are a `fill_pattern` and a `MaskData`.
    case Op::full:         return {"full",         rowwise, K::fill,         0, kLight,  0,       2};
    case Op::dropout_mask: return {"dropout_mask", rowwise, K::dropout_mask, 0, kDear,   kUnique, 6};

    // The data of a watch is its `WatcherId`. The condition of a `where` is its last operand.
    case Op::copy:       return {"copy",       elementwise, K::copy,       1, kLight, kMoves};
    case Op::watch:      return {"watch",      elementwise, K::copy,       1, kLight, kUnique, 1};
    case Op::convert:    return {"to",         elementwise, K::convert,    1, kLight};
    case Op::where:      return {"where",      elementwise, K::where,      3, kLight};

    case Op::add:        return {"add",        elementwise, E::add,        2, kLight};
    case Op::subtract:   return {"sub",        elementwise, E::subtract,   2, kLight, kNoBooleans};
    case Op::multiply:   return {"mul",        elementwise, E::multiply,   2, kLight};
    case Op::divide:     return {"div",        elementwise, E::divide,     2, kLight, kReal};
    case Op::pow:        return {"pow",        elementwise, E::pow,        2, kDear};
    case Op::minimum:    return {"minimum",    elementwise, E::minimum,    2, kLight};
    case Op::maximum:    return {"maximum",    elementwise, E::maximum,    2, kLight};
    case Op::equal:      return {"eq",         elementwise, E::equal,      2, kLight, kCompares};
    case Op::less:       return {"lt",         elementwise, E::less,       2, kLight, kCompares};
    case Op::less_equal: return {"le",         elementwise, E::less_equal, 2, kLight, kCompares};

    // Functions of two numbers, of which the second is their data.
    case Op::add_number:           return {"add",        elementwise, E::add,           1, kLight, kReal | kNumber, 2};
    case Op::subtract_from_number: return {"sub",        elementwise, E::subtract_from, 1, kLight, kReal | kNumber, 2};
    case Op::multiply_by_number:   return {"mul",        elementwise, E::multiply,      1, kLight, kReal | kNumber, 2};
    case Op::divide_by_number:     return {"div",        elementwise, E::divide,        1, kLight, kReal | kNumber, 2};
    case Op::leaky_relu:           return {"leaky_relu", elementwise, E::leaky_relu,    1, kLight, kReal | kNumber, 2};
    case Op::elu:                  return {"elu",        elementwise, E::elu,           1, kDear,  kReal | kNumber, 2};

    case Op::negate:     return {"neg",        elementwise, E::negate,     1, kLight, kNoBooleans};
    case Op::abs:        return {"abs",        elementwise, E::abs,        1, kLight};
    case Op::relu:       return {"relu",       elementwise, E::relu,       1, kLight};
    case Op::gelu:       return {"gelu",       elementwise, E::gelu,       1, kDear,  kReal};
    case Op::sqrt:       return {"sqrt",       elementwise, E::sqrt,       1, kLight, kReal};
    case Op::rsqrt:      return {"rsqrt",      elementwise, E::rsqrt,      1, kLight, kReal};
    case Op::exp:        return {"exp",        elementwise, E::exp,        1, kDear,  kReal};
    case Op::log:        return {"log",        elementwise, E::log,        1, kDear,  kReal};
    case Op::log1p:      return {"log1p",      elementwise, E::log1p,      1, kDear,  kReal};
    case Op::sin:        return {"sin",        elementwise, E::sin,        1, kDear,  kReal};
    case Op::cos:        return {"cos",        elementwise, E::cos,        1, kDear,  kReal};
    case Op::atan:       return {"atan",       elementwise, E::atan,       1, kDear,  kReal};
    case Op::tanh:       return {"tanh",       elementwise, E::tanh,       1, kDear,  kReal};
    case Op::sigmoid:    return {"sigmoid",    elementwise, E::sigmoid,    1, kDear,  kReal};

    // An instruction holds all the terms of a list as one operand.
    case Op::cat:        return {"cat",     rowwise, K::copy,                   kAny, kLight, kMoves};
    case Op::sum:        return {"sum",     list,    {K::list_sum, E::add},     1,    kLight};
    case Op::largest:    return {"max",     list,    {K::list_max, E::maximum}, 1,    kLight};

    // These merge into the two above. They combine the rows of their first operand: all together,
    // or by the segments that a second operand assigns them to.
    case Op::segment_sum: return {"segment_sum", rowwise, K::none, kAny, 0, kTapeOnly | kRefuses};
    case Op::segment_max: return {"segment_max", rowwise, K::none, kAny, 0, kTapeOnly | kRefuses};

    // In each of these pairs, one is the gradient of the other. The data of the first two is a
    // `Strides`, and the second operand of the other two holds their indices.
    case Op::take_strided: return {"take_strided", rowwise, K::take_strided, 1, kDear, kMoves, 13};
    case Op::add_strided:  return {"add_strided",  rowwise, K::add_strided,  1, kDear, 0,      13};
    case Op::gather:       return {"gather",       rowwise, K::gather,  2, kDear, kRefuses | kMoves};
    case Op::scatter:      return {"scatter",      rowwise, K::scatter, 2, kDear, kRefuses};

    // A gather of a table's rows by computed ids. Its gradient goes to those rows alone.
    case Op::lookup_computed: return {"lookup", rowwise, K::gather, 2, kLight, kRefuses | kMoves};

    // These see a row as runs: see `RunDims`. The data of a cross-entropy is the label.
    case Op::expand:        return {"expand",        rowwise, K::expand,        1, kLight};
    case Op::reduce_sum:    return {"reduce_sum",    rowwise, R::sum,           1, kLight};
    case Op::reduce_max:    return {"reduce_max",    rowwise, R::max,           1, kLight};
    case Op::argmax:        return {"argmax",        rowwise, R::argmax,        1, kDear};
    case Op::softmax:       return {"softmax",       rowwise, R::softmax,       1, kDear};
    case Op::log_softmax:   return {"log_softmax",   rowwise, R::log_softmax,   1, kDear};
    case Op::cross_entropy: return {"cross_entropy", rowwise, R::cross_entropy, 1, kDear, 0, 1};

    // The positions of each run's largest elements, the largest first.
    case Op::topk: return {"topk", rowwise, R::topk, 1, kDear};
    // A softmax that gives zeros for a run of minus infinities. If its data, n, is not 0, then run
    // i leaves out the elements after position i % n.
    case Op::attention_softmax: return {"attention_softmax", rowwise, R::attention_softmax, 1, kDear, 0, 1};
    // Its data is epsilon. If a row is one run, a weight and a bias may follow the first operand.
    case Op::layer_norm: return {"layer_norm", rowwise, R::layer_norm, kAny, kDear, kNumber, 2};

    // A weight times a vector, and a vector times a weight: see `LinearView`.
    case Op::linear:            return {"linear",            product, K::linear, kAny, 0, kParameter};
    case Op::linear_transposed: return {"linear_transposed", product, K::linear, 1,    0, kParameter};
    case Op::matmul:            return {"matmul",            product, K::matmul, 2,    0};

    // Each runs a `CellProgram`, which also says how much data it has. No tape has them.
    case Op::cell:          return {"cell",          rowwise, K::cell, kAny, 0, kDerived};
    case Op::cell_gradient: return {"cell_gradient", rowwise, K::cell, kAny, 0, kDerived};

    // A call of a traced cell, and a call of a user's `CustomOp`.
    case Op::call:   return {"Traced", opaque, K::none,   kAny, 0,       kTapeOnly};
    case Op::custom: return {"custom", opaque, K::custom, kAny, kScalar, kRefuses};

    // The next three take the forward result and its gradient.
    case Op::tanh_gradient:
      return {"tanh_gradient", elementwise, E::tanh_gradient, 2, kLight, kDerived};
    case Op::sigmoid_gradient:
      return {"sigmoid_gradient", elementwise, E::sigmoid_gradient, 2, kLight, kDerived};
    case Op::relu_gradient:
      return {"relu_gradient", elementwise, E::relu_gradient, 2, kLight, kDerived};
    // The next three take the forward operand, and give the derivative there.
    case Op::leaky_relu_slope:
      return {"leaky_relu_slope", elementwise, E::leaky_relu_slope, 1, kLight, kDerived | kNumber, 2};
    case Op::elu_slope:
      return {"elu_slope", elementwise, E::elu_slope, 1, kDear, kDerived | kNumber, 2};
    case Op::gelu_slope:
      return {"gelu_slope", elementwise, E::gelu_slope, 1, kDear, kDerived};
    // Takes the forward result and its gradient.
    case Op::softmax_gradient:
      return {"softmax_gradient", rowwise, R::softmax_gradient, 2, kLight, kDerived};
    // Takes the forward operand, and the gradient of the result before any weight.
    case Op::layer_norm_gradient:
      return {"layer_norm_gradient", rowwise, R::layer_norm_gradient, 2, kDear, kDerived | kNumber, 2};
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

/// Whether nodes of the op merge however many operands each has.
constexpr bool takes_any_number(Op op) { return info(op).form == Form::list || op == Op::cat_rows; }
/// Whether the op's kernel takes `Dims`, which for a ragged instruction differ from row to row.
constexpr bool has_dims(Op op) {
  using enum KernelKind;
  const KernelKind kind = kernel_kind(op);
  return kind == gather || kind == scatter || kind == expand || kind == runs || kind == matmul;
}

}  // namespace copse::detail
