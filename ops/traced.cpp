#include <list>
#include <mutex>

#include <boost/container/small_vector.hpp>

#include <copse/traced.h>

#include "ops/recording/cell_tracer.h"
#include "ops/recording/record.h"

namespace copse::detail {

/// The function of a `Traced`, and its cell for each combination of input types seen so far.
class CellCache {
 public:
  explicit CellCache(CellBody body) : body_(std::move(body)) {}

  const CellBody& body() const { return body_; }

  const Cell& cell(const std::vector<TensorType>& inputs, std::size_t output_count) {
    const std::lock_guard lock(mutex_);
    for (const auto& [types, known] : cells_) {
      if (types == inputs) return known;
    }
    return cells_.emplace_back(inputs, trace_cell(recorder_, body_, inputs, output_count)).second;
  }

 private:
  CellBody body_;
  std::mutex mutex_;  // Guards the rest.
  Recorder recorder_;
  std::list<std::pair<std::vector<TensorType>, Cell>> cells_;
};

namespace {

Signature call_signature(Recorder& recorder, const std::shared_ptr<CellCache>& cache,
                         std::span<const NodeId> inputs, std::size_t output_count) {
  const Cell& cell = cache->cell(types_of(recorder.tape(), inputs), output_count);
  TensorType result = cell.outputs.front();
  if (output_count > 1) {
    result.shape = {cell.ops[cell.result].width / floats_per_element(result.dtype)};
  }
  // The signature owns the cache, so that its address, which is part of the key, is not reused.
  Signature signature{
      .op = Op::call, .type = recorder.intern(result.shape, result.dtype), .cell = {cache, &cell}};
  if (cell.used_inputs.size() < inputs.size()) signature.given_operands = narrow(inputs.size());
  for (const auto& parameter : cell.parameters) {
    signature.cell_parameters.push_back(recorder.intern(parameter));
  }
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
  outputs.front() = append_call(recorder, call, nodes);
  if (outputs.size() == 1) return;

  const Tape& tape = recorder.tape();
  const NodeId joined = tape.nodes.end_id() - 1;
  const std::vector<TensorType>& types = tape.signatures[call.signature].cell->outputs;
  std::uint32_t offset = 0;
  for (std::uint32_t i = 0; i < outputs.size(); ++i) {
    const Interned view =
        recorder.intern({Op::slice, KeyScheme::cell_output, call.signature, i}, [&] {
          return Signature{.op = Op::slice,
                           .type = recorder.intern(types[i].shape, types[i].dtype),
                           .offset = offset,
                           .is_cell_output = true};
        });
    outputs[i] = recorder.append(view, std::array{joined});
    offset += tape.types.width(view.type);
  }
}

}  // namespace copse::detail
