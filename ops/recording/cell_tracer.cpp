#include "ops/recording/cell_tracer.h"

#include <map>
#include <tuple>

#include <copse/graph.h>
#include <copse/ops.h>

#include "runtime/support/fail.h"
#include "runtime/tape/lent_graph.h"

namespace copse::detail {
namespace {

Expr record_placeholder(Recorder& recorder, const CellInput& input) {
  const auto [type, extent] = recorder.intern(input.type.shape, input.type.dtype, input.batching);
  const Interned interned =
      recorder.add_signature({.op = Op::input, .type = type, .host_known = input.host_known});
  return recorder.append_sized(interned, extent, {}, std::array{input.is_literal ? 1U : 0U});
}

/// Whether each node is one of `results` or of their ancestors.
IdVector<NodeId, bool> find_needed(const Tape& tape, std::span<const NodeId> results) {
  IdVector<NodeId, bool> needed(tape.nodes.size(), false);
  for (const NodeId result : results) needed[result] = true;
  for (NodeId node = tape.nodes.end_id(); node > NodeId(0);) {
    if (!needed[--node]) continue;
    for (const NodeId operand : tape.nodes.operands(node)) needed[operand] = true;
  }
  return needed;
}

/// Which of the cell's literals a node's data is, or `kNone`. It adds the literal if it is new.
std::uint32_t find_literal(std::span<const LiteralUse> uses, NodeId node, Cell& cell) {
  const auto use = std::ranges::lower_bound(uses, node, {}, &LiteralUse::node);
  if (use == uses.end() || use->node != node) return kNone;
  auto found = std::ranges::find(cell.literals, use->input.index(), &Cell::Literal::input);
  if (found == cell.literals.end()) {
    found = cell.literals.insert(found, {use->input.index(), use->limit});
  }
  found->limit = std::min(found->limit, use->limit);
  return narrow(found - cell.literals.begin());
}

/// Copies the nodes that `results` need into a cell, identical ones only once. Returns the op that
/// each node became.
IdVector<NodeId, CellOpId> copy_ops(Recorder& recorder, std::size_t input_count,
                                    std::span<const NodeId> results, Cell& cell) {
  const Tape& tape = recorder.tape();
  const IdVector<NodeId, bool> needed = find_needed(tape, results);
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
    CellOp op{signature, tape.shape_of(node), tape.provenance.op_around(node)};
    op.signature.given_operands = 0;
    for (const NodeId operand : tape.nodes.operands(node)) op.operands.push_back(op_of[operand]);
    for (std::size_t i = 0; i < signature.data_words(); ++i) {
      op.data.push_back(tape.nodes.data(node, i));
    }
    op.literal = find_literal(recorder.literal_uses(), node, cell);
    // Identical products stay apart, since an observer of the backward pass may count each use.
    Words identity = is_linear(signature.op) || is_input ? Words{node.index()} : op.data;
    identity.insert(identity.end(), {tape.nodes.type(node).extent, op.literal});
    const auto [entry, is_new] = distinct.try_emplace(
        {tape.nodes[node].signature, op.operands, std::move(identity)}, cell.ops.end_id());
    if (is_new) cell.ops.push_back(std::move(op));
    op_of[node] = entry->second;
  }
  return op_of;
}

/// A call's one row, with the outputs end to end.
Expr join_outputs(std::vector<Expr> outputs) {
  for (Expr& output : outputs) output = flatten(output);
  return outputs.size() == 1 ? outputs.front() : cat(outputs);
}

}  // namespace

Cell trace_cell(Recorder& recorder, const CellBody& body, std::span<const CellInput> inputs) {
  // It is not on the stack, since the body may be a coroutine's, whose stack can be moved aside.
  const auto graph = std::make_unique<LentGraph>(
      std::shared_ptr<Recorder>(&recorder, [](Recorder* used) { used->clear(); }));
  recorder.set_lent(true);
  std::vector<Expr> arguments;
  for (const CellInput& input : inputs) arguments.push_back(record_placeholder(recorder, input));
  const std::vector<Expr> outputs = body(arguments);
  if (outputs.empty()) fail(kTracedCell, "its function must return at least one value");

  const Tape& tape = recorder.tape();
  std::vector<NodeId> results;
  for (const Expr output : outputs) {
    results.push_back(recorder.node(output, kTracedCell));
    if (output.dtype() != outputs.front().dtype()) {
      fail(kTracedCell, "its outputs must have one dtype, but are {} and {}",
           outputs.front().dtype(), output.dtype());
    }
  }
  const auto is_uniform = [&] {
    return std::ranges::all_of(tape.signatures, &Signature::is_uniform);
  };
  const Expr joined = is_uniform() ? join_outputs(outputs) : Expr();
  const bool is_call = is_uniform();
  if (is_call) results.push_back(recorder.node(joined, kTracedCell));

  Cell cell;
  const IdVector<NodeId, CellOpId> op_of = copy_ops(recorder, inputs.size(), results, cell);
  for (std::size_t i = 0; i < outputs.size(); ++i) cell.outputs.push_back(op_of[results[i]]);
  cell.draws = recorder.traced_draws();
  if (is_call) cell.result = op_of[results.back()];
  for (const BoundParameter& bound : tape.parameters) cell.parameters.push_back(bound.state);
  return cell;
}

}  // namespace copse::detail
