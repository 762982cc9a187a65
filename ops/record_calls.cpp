#include <list>
#include <mutex>

#include <copse/traced.h>

#include "ops/record.h"
#include "ops/trace.h"

namespace copse::detail {

/// A cell's function, and its trace for each combination of shapes seen so far.
class TraceCache {
 public:
  explicit TraceCache(CellBody body) : body_(std::move(body)) {}

  const CellBody& body() const { return body_; }

  const Trace& trace(const std::vector<Shape>& inputs, std::size_t output_count) {
    const std::lock_guard lock(mutex_);
    for (const auto& [shapes, known] : traces_) {
      if (shapes == inputs) return known;
    }
    return traces_.emplace_back(inputs, make_trace(*tracer_, body_, inputs, output_count)).second;
  }

 private:
  CellBody body_;
  std::mutex mutex_;  // Guards the rest.
  std::unique_ptr<Engine> tracer_ = make_tracer();
  std::list<std::pair<std::vector<Shape>, Trace>> traces_;
};

namespace {

constexpr const char* kWhere = "traced cell";

Signature call_signature(Tape& tape, const std::shared_ptr<TraceCache>& cell,
                         std::span<const NodeId> inputs, std::size_t output_count) {
  std::vector<Shape> shapes;
  for (const NodeId input : inputs) shapes.push_back(tape.shape_of(input));
  const Trace& trace = cell->trace(shapes, output_count);
  const Shape shape = output_count == 1 ? trace.outputs[0] : Shape{trace.ops[trace.result].width};
  // Owning the cell keeps its address, which is part of the key, from being used again.
  Signature signature{.op = Op::call, .shape = tape.intern(shape), .trace = {cell, &trace}};
  for (const auto& parameter : trace.parameters) {
    signature.trace_parameters.push_back(tape.intern(parameter));
  }
  return signature;
}

Interned intern_call(Tape& tape, const std::shared_ptr<TraceCache>& cell,
                     std::span<const NodeId> inputs, std::size_t output_count) {
  // A key has a fixed size, so this one is a chain: the cell, then the shapes in pairs.
  const auto link = [] { return Signature{Op::call, kNone}; };
  const auto shape = [&](std::size_t i) {
    return i < inputs.size() ? tape.nodes()[inputs[i]].shape : kNone;
  };
  const auto address = reinterpret_cast<std::uintptr_t>(cell.get());
  Interned head =
      tape.intern({Op::call, kNone, narrow(address), narrow(std::uint64_t{address} >> 32U)}, link);
  for (std::size_t i = 0; i < inputs.size(); i += 2) {
    head = tape.intern({Op::call, head.signature, shape(i), shape(i + 1)}, link);
  }
  // Each change of a parameter adds a link.
  const auto stale = [&](ParameterId id) { return tape.parameter(id).stale(); };
  do {
    head = tape.intern({Op::call, head.signature, kNone, kNone},
                       [&] { return call_signature(tape, cell, inputs, output_count); });
  } while (std::ranges::any_of(tape.signatures()[head.signature].trace_parameters, stale));
  return head;
}

}  // namespace

std::shared_ptr<TraceCache> make_trace_cache(CellBody body) {
  return std::make_shared<TraceCache>(std::move(body));
}

void record_call(const std::shared_ptr<TraceCache>& cell, std::span<const Expr> inputs,
                 std::span<Expr> outputs) {
  if (!cell) fail(kWhere, "it has been moved from");
  Tape& tape = Tape::of(inputs.front(), kWhere);
  if (is_tracing(tape)) return cell->body()(inputs, outputs);

  const auto nodes = tape.nodes_of(inputs, kWhere);
  const Interned call = intern_call(tape, cell, nodes, outputs.size());
  outputs.front() = tape.append(call, narrow(nodes.size()), nodes);
  if (outputs.size() == 1) return;

  const NodeId joined = tape.nodes().size() - 1;
  const Trace& trace = *tape.signatures()[call.signature].trace;
  std::uint32_t offset = 0;
  for (std::uint32_t i = 0; i < outputs.size(); ++i) {
    // No true slice has the shape `kNone`.
    const Interned view = tape.intern({Op::slice, kNone, call.signature, i}, [&] {
      return Signature{.op = Op::slice, .shape = tape.intern(trace.outputs[i]), .offset = offset};
    });
    outputs[i] = tape.append(view, 1, std::array{joined});
    offset += narrow(trace.outputs[i].size());
  }
}

}  // namespace copse::detail
