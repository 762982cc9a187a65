#pragma once

// Names for the operands of the instructions that have more than a fixed list of them. Like
// `Code::operands`, a view is valid until the code grows.

#include <optional>
#include <span>
#include <vector>

#include "runtime/ir/code.h"
#include "runtime/tensors/elements.h"

namespace copse::detail {

/// `Op::linear` or `Op::linear_transposed`: each row's input times a weight, plus a bias.
struct LinearView {
  LinearView(const Instruction& instruction, std::span<const Operand> operands)
      : inputs(operands.first(operands.size() - (instruction.has_bias ? 1 : 0))),
        bias(instruction.has_bias ? &operands.back() : nullptr),
        weight(instruction.parameter),
        depth(instruction.attributes.dims.product().k),
        transposed(instruction.op == Op::linear_transposed) {}
  LinearView(const Code& code, ValueId id) : LinearView(code[id], code.operands(id)) {}

  /// Appends such an instruction. `inputs` also serves as room to list all its operands in.
  static ValueId append(Code& code, Instruction instruction, std::vector<Operand>& inputs,
                        const std::optional<Operand>& bias) {
    std::uint32_t depth = 0;
    for (const Operand& part : inputs) depth += part.width;
    instruction.attributes.dims = ProductDims{1, depth, instruction.width};
    instruction.has_bias = bias.has_value();
    if (bias) inputs.push_back(*bias);
    return code.append(instruction, inputs);
  }

  std::span<const Operand> inputs;  ///< The parts of the input, side by side.
  const Operand* bias;              ///< Null if there is none.
  ParameterId weight;
  std::uint32_t depth;  ///< The width of all the inputs together.
  bool transposed;      ///< Whether the weight is `[depth, width]` rather than `[width, depth]`.
};

/// `Op::accumulate_outer`: adds to a weight's gradient the outer product of `left` with `right`,
/// summed over all rows.
struct OuterProductView {
  OuterProductView(const Code& code, ValueId id)
      : left(code.operands(id).front()), right(code.operands(id).subspan(1)) {}

  const Operand& left;             ///< An element for each row of the weight.
  std::span<const Operand> right;  ///< Side by side, an element for each column of the weight.
};

/// `Op::accumulate`: adds each row of `terms` to one row of a parameter's gradient. A parameter
/// that was used whole counts as a single row.
struct AccumulateView {
  AccumulateView(const Code& code, ValueId id)
      : terms(code.operands(id).front()), target_rows(code.data(id)) {}

  const Operand& terms;
  std::span<const std::uint32_t> target_rows;
};

/// One row of an `Op::gather` or an `Op::scatter`.
struct IndexingView {
  IndexingView(const Code& code, ValueId id, std::uint32_t row)
      : source(code.ref(code.operands(id)[0], row)),
        indices(code.ref(code.operands(id)[1], row)),
        dims(code.dims(code[id], row).axis()),
        index_count(code.width(code.operands(id)[1].widths(), row) /
                    floats_per_element(DType::int64)) {}

  /// Whether each picked position has one index, rather than each picked element.
  bool shares_indices() const { return index_count == dims.picked; }
  bool is_valid(Index index) const { return index >= 0 && index < dims.extent; }

  Ref source, indices;
  AxisDims dims;
  std::uint32_t index_count;
};

}  // namespace copse::detail
