#include "ops/recording/cell_tracer.h"

#include <map>
#include <tuple>

#include <copse/graph.h>
#include <copse/ops.h>

#include "runtime/support/fail.h"
#include "runtime/tape/lent_graph.h"

namespace copse::detail {
namespace {

/// Whether each node is `result` or one of its ancestors.
IdVector<NodeId, bool> find_needed(const Tape& tape, NodeId result) {
  IdVector<NodeId, bool> needed(tape.nodes.size(), false);
  needed[result] = true;
  for (NodeId node = result + 1; node > NodeId(0);) {
    if (!needed[--node]) continue;
    for (const NodeId operand : tape.nodes.operands(node)) needed[operand] = true;
  }
  return needed;
}

/// Copies the nodes that `result` needs into a cell, identical ones only once.
void copy_ops(const Tape& tape, std::size_t input_count, NodeId result, Cell& cell) {
  const IdVector<NodeId, bool> needed = find_needed(tape, result);
  using Words = std::vector<std::uint32_t>;
  std::map<std::tuple<SignatureId, std::vector<CellOpId>, Words>, CellOpId> distinct;
  IdVector<NodeId, CellOpId> op_of(tape.nodes.size(), kNone);
  for (const NodeId node : tape.nodes.ids()) {
    const Signature& signature = tape.signature_of(node);
    const bool is_input = signature.op == Op::input;
    if (is_input && node.index() >= input_count) {
      fail(kTracedCell, "its function must not copy in a constant; pass the value as an argument");
    }
    if (signature.op == Op::watch) {
      fail(kTracedCell, "its function must not keep or watch a gradient; do that outside it");
    }
    if (!needed[node]) continue;
    if (is_input) cell.used_inputs.push_back(node.index());
    CellOp op{signature.op,     tape.types.width(signature.type),
              signature.offset, signature.attributes,
              signature.custom, signature.parameter,
              signature.bias};
    for (const NodeId operand : tape.nodes.operands(node)) op.operands.push_back(op_of[operand]);
    for (std::size_t i = 0; i < info(op.op).data_words; ++i) {
      op.data.push_back(tape.nodes.data(node, i));
    }
    // Identical products stay apart, since an observer of the backward pass may count each use.
    const bool stays_apart = is_input || is_linear(op.op);
    const auto [entry, is_new] = distinct.try_emplace(
        {tape.nodes[node].signature, op.operands, stays_apart ? Words{node.index()} : op.data},
        cell.ops.end_id());
    if (is_new) cell.ops.push_back(std::move(op));
    op_of[node] = entry->second;
  }
  cell.result = op_of[result];
}

}  // namespace

Cell trace_cell(Recorder& recorder, const CellBody& body, std::span<const TensorType> inputs,
                std::size_t output_count) {
  LentGraph graph({&recorder, [](Recorder* used) { used->clear(); }});
  recorder.set_lent(true);
  std::vector<Expr> arguments;
  for (const TensorType& type : inputs) arguments.push_back(graph.constant(Tensor::zeros(type)));
  std::vector<Expr> outputs(output_count);
  body(arguments, outputs);

  const Tape& tape = recorder.tape();
  Cell cell;
  for (Expr& output : outputs) {
    cell.outputs.push_back(tape.type_of(recorder.node(output, kTracedCell)));
    if (output.dtype() != cell.outputs.front().dtype) {
      fail(kTracedCell, "its outputs must have one dtype, but are {} and {}",
           cell.outputs.front().dtype, output.dtype());
    }
    output = flatten(output);
  }
  const NodeId result =
      recorder.node(output_count == 1 ? outputs.front() : cat(outputs), kTracedCell);
  copy_ops(tape, inputs.size(), result, cell);
  for (const BoundParameter& bound : tape.parameters) cell.parameters.push_back(bound.state);
  return cell;
}

}  // namespace copse::detail
