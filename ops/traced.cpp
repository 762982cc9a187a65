#include <map>
#include <mutex>

#include <copse/traced.h>

#include "ops/recording/cell_replay.h"
#include "ops/recording/cell_tracer.h"
#include "ops/recording/record.h"

namespace copse::detail {

/// The function of a `Traced`, and its cell for each combination of input types seen so far.
class CellCache {
 public:
  explicit CellCache(CellBody body) : body_(std::move(body)) {}

  const CellBody& body() const { return body_; }

  std::shared_ptr<const Cell> cell(std::span<const CellInput> inputs, std::size_t output_count) {
    constexpr std::size_t kMostCells = 1024;
    std::vector<Index> key;
    for (const auto& [type, batching, host_known] : inputs) {
      key.insert(key.end(), {static_cast<Index>(type.dtype), static_cast<Index>(batching),
                             host_known ? 1 : 0, type.shape.rank()});
      key.insert(key.end(), type.shape.extents().begin(), type.shape.extents().end());
    }
    const std::lock_guard lock(mutex_);
    if (const auto found = cells_.find(key); found != cells_.end()) return found->second;
    auto traced = std::make_shared<const Cell>(trace_cell(recorder_, body_, inputs, output_count));
    if (cells_.size() == kMostCells) cells_.clear();
    return cells_[std::move(key)] = std::move(traced);
  }

 private:
  CellBody body_;
  std::mutex mutex_;  // Guards the rest.
  Recorder recorder_;
  std::map<std::vector<Index>, std::shared_ptr<const Cell>> cells_;
};

namespace {

Signature call_signature(Recorder& recorder, const std::shared_ptr<CellCache>& cache,
                         std::span<const NodeId> nodes, std::size_t output_count) {
  const Tape& tape = recorder.tape();
  std::vector<CellInput> inputs;
  for (const NodeId node : nodes) {
    inputs.push_back({tape.type_of(node), batching_of(tape.nodes[node].type),
                      tape.signature_of(node).host_known});
  }
  // The signature owns the cache too, so that its address, which is part of the key, is not reused.
  using Owned = std::pair<std::shared_ptr<CellCache>, std::shared_ptr<const Cell>>;
  const auto owned = std::make_shared<Owned>(cache, cache->cell(inputs, output_count));
  const Cell& cell = *owned->second;
  const CellOp& result =
      cell.ops[output_count > 1 && !cell.is_replayed() ? cell.result : cell.outputs.front()];
  Signature signature{.op = Op::call,
                      .type = recorder.intern(result.shape, dtype_of(result.signature.type)),
                      .cell = {owned, &cell}};
  if (cell.used_inputs.size() < nodes.size()) signature.given_operands = narrow(nodes.size());
  for (const auto& parameter : cell.parameters) {
    signature.cell_parameters.push_back(recorder.intern(parameter));
  }
  if (cell.is_replayed()) prepare_replay(recorder, signature);
  return signature;
}

Interned intern_call(Recorder& recorder, const std::shared_ptr<CellCache>& cache,
                     std::span<const NodeId> inputs, std::size_t output_count) {
  const WordListId callee = intern_callee(recorder, cache.get(), inputs);
  const auto is_current = [&](Interned call) {
    return std::ranges::all_of(recorder.tape().signatures[call.signature].cell_parameters,
                               [&](ParameterId id) { return recorder.is_current(id); });
  };
  // The key has no room for the cell's parameters. If one of them has changed since the signature
  // was made, the signature's own id leads on to its replacement.
  Interned call{kNone, kNone};
  do {
    call = recorder.intern({Op::call, callee, call.signature},
                           [&] { return call_signature(recorder, cache, inputs, output_count); });
  } while (!is_current(call));
  return call;
}

/// An input that the cell does not use is no operand, and so is not computed for the call's sake.
Expr append_call(Recorder& recorder, Interned call, std::span<const NodeId> inputs) {
  const Signature& signature = recorder.tape().signatures[call.signature];
  if (signature.given_operands == 0) return recorder.append(call, inputs);
  boost::container::small_vector<NodeId, 8> used;
  for (const std::uint32_t input : signature.cell->used_inputs) used.push_back(inputs[input]);
  return recorder.append(call, used, inputs);
}

}  // namespace

std::shared_ptr<CellCache> make_cell_cache(CellBody body) {
  return std::make_shared<CellCache>(std::move(body));
}

void record_call(const std::shared_ptr<CellCache>& cell, std::span<const Expr> inputs,
                 std::span<Expr> outputs) {
  if (!cell) fail(kTracedCell, "it has been moved from");
  Recorder& recorder = Recorder::of(inputs.front(), kTracedCell);
  if (recorder.is_tracing()) return cell->body()(inputs, outputs);  // Inlined in the outer cell.

  const auto nodes = recorder.nodes_of(inputs, kTracedCell);
  const Interned call = intern_call(recorder, cell, nodes, outputs.size());
  const Tape& tape = recorder.tape();
  const Cell& traced = *tape.signatures[call.signature].cell;
  if (traced.is_replayed()) {
    return replay(recorder, tape.signatures[call.signature], nodes, outputs);
  }
  outputs.front() = append_call(recorder, call, nodes);
  if (outputs.size() == 1) return;

  const NodeId joined = tape.nodes.end_id() - 1;
  std::uint32_t offset = 0;
  for (std::uint32_t i = 0; i < outputs.size(); ++i) {
    const Interned view =
        recorder.intern({Op::slice, KeyScheme::cell_output, call.signature, i}, [&] {
          return Signature{
              .op = Op::slice,
              .type = recorder.intern(traced.ops[traced.outputs[i]].shape, dtype_of(call.type)),
              .offset = offset,
              .is_cell_output = true,
              .attributes = {.name = info(Op::call).name}};
        });
    outputs[i] = recorder.append(view, std::array{joined});
    offset += tape.types.width(view.type);
  }
}

}  // namespace copse::detail
