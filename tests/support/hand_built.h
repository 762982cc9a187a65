#pragma once

// Inputs for the passes, built by hand: no graph, no executor and no device. All values are
// float32.

#include <map>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include <doctest/doctest.h>

#include "runtime/ir/print.h"
#include "runtime/ir/views.h"
#include "runtime/tape/tape.h"

/// Checks that a verifier throws, with `text` somewhere in its message.
#define CHECK_FAULT(statement, text) \
  CHECK_THROWS_WITH_AS(statement, doctest::Contains(text), std::logic_error)

namespace copse::detail {

inline BoundParameter bind_zeros(const std::string& name, const Shape& shape) {
  auto state = std::make_shared<ParameterState>(name, Tensor(shape));
  return {state, state->values.version(), false};
}

/// A tape whose values are vectors. Nodes get the same signature if their ops, widths, weights and
/// offsets are the same.
class HandTape {
 public:
  static constexpr Index kWidth = 4;

  ParameterId weight(const std::string& name, Index inputs = kWidth) {
    tape.parameters.push_back(bind_zeros(name, {kWidth, inputs}));
    return tape.parameters.last_id();
  }

  NodeId input() {
    const std::vector<float> values(kWidth);
    return add({Op::input}, kWidth, {},
               {tape.inputs.add(std::as_bytes(std::span(values)), DType::float32)});
  }
  NodeId lookup(ParameterId table, std::uint32_t row) {
    return add({.op = Op::lookup, .parameter = table}, kWidth, {}, {row});
  }
  NodeId linear(ParameterId weight, NodeId x) {
    return add({.op = Op::linear, .parameter = weight}, kWidth, {x});
  }
  NodeId half(NodeId x, std::uint32_t offset) {
    return add({.op = Op::slice, .offset = offset}, width_of(x) / 2, {x});
  }
  NodeId cat(NodeId a, NodeId b) { return add({Op::cat}, width_of(a) + width_of(b), {a, b}); }
  /// An op whose result is as wide as its operands.
  NodeId op(Op op, const std::vector<NodeId>& operands) {
    return add({op}, width_of(operands.front()), operands);
  }

  Tape tape;

 private:
  Index width_of(NodeId node) const { return tape.shape_of(node).size(); }

  NodeId add(Signature signature, Index width, const std::vector<NodeId>& operands,
             const std::vector<std::uint32_t>& data = {}) {
    signature.type = tape.types.intern({width}, DType::float32);
    const auto [entry, is_new] =
        known_.try_emplace({signature.op, width, signature.parameter, signature.offset});
    if (is_new) entry->second = tape.signatures.add(Signature(signature));
    return tape.nodes.append(entry->second, operands, data);
  }

  std::map<std::tuple<Op, Index, ParameterId, std::uint32_t>, Interned> known_;
};

/// Merged code whose values have `kRows` rows of `kWidth` floats, unless a function says otherwise.
/// %0 stands for the inputs.
class HandCode {
 public:
  static constexpr std::uint32_t kRows = 2, kWidth = 8;

  HandCode() {
    code.append({.op = Op::input, .rows = 0, .width = 1, .attributes = {.flow = Flow::never}}, {});
  }

  ParameterId weight(const std::string& name) {
    parameters.push_back(bind_zeros(name, {kWidth, kWidth}));
    return parameters.last_id();
  }

  /// Every row reads the same input.
  static Operand input(std::uint32_t offset = 0) {
    return {Operand::Kind::repeat, kWidth, {ValueId(0), offset, 0}};
  }
  /// All of a trainable table.
  Operand table(ParameterId id) {
    return code.emit({.op = Op::lookup,
                      .rows = kWidth,
                      .width = kWidth,
                      .parameter = id,
                      .attributes = {.flow = Flow::always}},
                     {});
  }
  Operand rows(const Operand& x, const std::vector<std::uint32_t>& rows) {
    return code.take_rows(x, rows);
  }
  Operand op(Op op, std::initializer_list<Operand> operands, std::uint32_t rows = kRows) {
    return code.emit({.op = op, .rows = rows, .width = operands.begin()->width}, operands);
  }
  Operand linear(ParameterId weight, const Operand& x, std::uint32_t rows = kRows) {
    std::vector inputs{x};
    const Instruction product{.op = Op::linear,
                              .rows = rows,
                              .width = kWidth,
                              .parameter = weight,
                              .attributes = {.flow = Flow::always}};
    return code.whole(LinearView::append(code, product, inputs, std::nullopt));
  }
  /// One row of one element: the sum of the first elements of some rows of `x`.
  Operand sum(const Operand& x, const std::vector<std::uint32_t>& rows) {
    const std::span<Ref> terms = code.new_refs(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) terms[i] = code.ref(x, rows[i]);
    return op(Op::sum, {code.lists_operand(terms, std::array{0U}, 1)}, 1);
  }

  /// A plan with these instructions in its steps, and as yet no memory or edges.
  Plan steps(const std::vector<std::vector<std::uint32_t>>& values) const {
    Plan plan;
    for (const auto& step : values) {
      const Instruction& leader = code[ValueId(step.front())];
      plan.steps.push_back({.kind = step_kind(leader.op),
                            .rows = leader.rows,
                            .first_placement = narrow(plan.placements.size()),
                            .placement_count = narrow(step.size())});
      for (const std::uint32_t value : step) plan.placements.push_back({ValueId(value)});
    }
    return plan;
  }

  std::string print(ValueId first) const { return print_code(code, {{}, parameters}, first); }

  Code code;
  IdVector<ParameterId, BoundParameter> parameters;
};

}  // namespace copse::detail
