#include <list>
#include <mutex>

#include <copse/traced.h>

#include "ops/recording/cell_tracer.h"
#include "ops/recording/record.h"

namespace copse::detail {

/// A cell's function, and its trace for each combination of types seen so far.
class TraceCache {
 public:
  explicit TraceCache(CellBody body) : body_(std::move(body)) {}

  const CellBody& body() const { return body_; }

  const Trace& trace(const std::vector<TensorType>& inputs, std::size_t output_count) {
    const std::lock_guard lock(mutex_);
    for (const auto& [types, known] : traces_) {
      if (types == inputs) return known;
    }
    return traces_.emplace_back(inputs, make_trace(*tape_, body_, inputs, output_count)).second;
  }

 private:
  CellBody body_;
  std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<Tape> tape_ = make_tracing_tape();
  std::list<std::pair<std::vector<TensorType>, Trace>> traces_;
};

namespace {

Signature call_signature(Tape& tape, const std::shared_ptr<TraceCache>& cell,
                         std::span<const NodeId> inputs, std::size_t output_count) {
  const Trace& trace = cell->trace(types_of(tape, inputs), output_count);
  TensorType result = trace.outputs.front();
  if (output_count > 1) {
    result.shape = {trace.ops[trace.result].width / floats_per_element(result.dtype)};
  }
  // Owning the cell keeps its address, which is part of the key, from being used again.
  Signature signature{
      .op = Op::call, .type = tape.intern(result.shape, result.dtype), .trace = {cell, &trace}};
  for (const auto& parameter : trace.parameters) {
    signature.trace_parameters.push_back(tape.intern(parameter));
  }
  return signature;
}

Interned intern_call(Tape& tape, const std::shared_ptr<TraceCache>& cell,
                     std::span<const NodeId> inputs, std::size_t output_count) {
  const std::uint32_t callee = intern_callee(tape, cell.get(), inputs);
  const auto current = [&](ParameterId id) { return tape.is_current(id); };
  // Each change of a parameter adds a link to a chain of keys.
  Interned head{kNone, kNone};
  do {
    head = tape.intern({Op::call, callee, head.signature},
                       [&] { return call_signature(tape, cell, inputs, output_count); });
  } while (!std::ranges::all_of(tape.signatures()[head.signature].trace_parameters, current));
  return head;
}

}  // namespace

std::shared_ptr<TraceCache> make_trace_cache(CellBody body) {
  return std::make_shared<TraceCache>(std::move(body));
}

void record_call(const std::shared_ptr<TraceCache>& cell, std::span<const Expr> inputs,
                 std::span<Expr> outputs) {
  if (!cell) fail(kTracedCell, "it has been moved from");
  Tape& tape = Tape::of(inputs.front(), kTracedCell);
  if (is_tracing(tape)) return cell->body()(inputs, outputs);

  const auto nodes = tape.nodes_of(inputs, kTracedCell);
  const Interned call = intern_call(tape, cell, nodes, outputs.size());
  outputs.front() = tape.append(call, narrow(nodes.size()), nodes);
  if (outputs.size() == 1) return;

  const NodeId joined = tape.nodes().size() - 1;
  const Trace& trace = *tape.signatures()[call.signature].trace;
  std::uint32_t offset = 0;
  for (std::uint32_t i = 0; i < outputs.size(); ++i) {
    // No true slice has the type `kNone`.
    const Interned view = tape.intern({Op::slice, kNone, call.signature, i}, [&] {
      return Signature{.op = Op::slice,
                       .type = tape.intern(trace.outputs[i].shape, trace.outputs[i].dtype),
                       .offset = offset,
                       .is_output = true};
    });
    outputs[i] = tape.append(view, 1, std::array{joined});
    offset += tape.width(view.type);
  }
}

}  // namespace copse::detail
