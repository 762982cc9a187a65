#include "ops/recording/cell_tracer.h"

#include <map>
#include <tuple>

#include <copse/graph.h>
#include <copse/ops.h>

#include "runtime/support/fail.h"
#include "runtime/tape/lent_graph.h"

namespace copse::detail {
namespace {

/// Lets its tape record, and refuses all else.
class Tracer final : public Evaluator {
 public:
  Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  Tape& tape() { return tape_; }

 private:
  [[noreturn]] static void refuse_read() {
    fail(kTracedCell, "its function must not read a value");
  }
  [[noreturn]] static void refuse_draw() {
    fail(kTracedCell, "its function must not draw random numbers; apply dropout outside it");
  }

  void evaluate(std::span<const NodeId> /*outputs*/, Keep /*keep*/) override { refuse_read(); }
  bool has_values(std::span<const NodeId> /*outputs*/) override { refuse_read(); }
  StackPool& stacks() override { refuse_read(); }
  void read(NodeId /*node*/, std::span<std::byte> /*bytes*/) override { refuse_read(); }
  void backward(NodeId /*loss*/) override { refuse_read(); }
  std::string explain(std::span<const NodeId> /*outputs*/) override { refuse_read(); }
  void begin_recording() override {}
  void reset() override {}
  DeviceKind device() override { fail(kTracedCell, "its function must not ask for the device"); }
  std::uint64_t random_seed() override { refuse_draw(); }
  std::uint32_t next_random_step() override { refuse_draw(); }

  Tape tape_{*this};
};

/// Copies a tape's nodes into a trace, and returns the op that each became.
std::vector<std::uint32_t> copy_ops(const Tape& tape, std::size_t input_count, Trace& trace) {
  using Words = std::vector<std::uint32_t>;
  const NodeList& nodes = tape.nodes();
  std::map<std::tuple<SignatureId, Words, Words>, std::uint32_t> distinct;
  Words op_of;
  for (NodeId node = 0; node < nodes.size(); ++node) {
    const Signature& signature = tape.signatures()[nodes[node].signature];
    const bool is_input = signature.op == Op::input;
    if (is_input && node >= input_count) {
      fail(kTracedCell, "its function must not copy in a constant; pass the value as an argument");
    }
    if (signature.op == Op::watch) {
      fail(kTracedCell, "its function must not keep or watch a gradient; do that outside it");
    }
    TracedOp op{signature.op,         tape.width(signature.type), signature.offset,
                signature.attributes, signature.custom,           signature.parameter,
                signature.bias};
    for (const NodeId operand : nodes.operands(node)) op.operands.push_back(op_of[operand]);
    op.data.assign(nodes.data(node), nodes.data(node) + info(op.op).data_words);
    const bool stays_apart = is_input || is_linear(op.op);  // Each product is a use, for K-FAC.
    const auto [entry, is_new] = distinct.try_emplace(
        {nodes[node].signature, op.operands, stays_apart ? Words{node} : op.data},
        trace.ops.size());
    if (is_new) trace.ops.push_back(std::move(op));
    op_of.push_back(entry->second);
  }
  return op_of;
}

}  // namespace

std::shared_ptr<Tape> make_tracing_tape() {
  const auto tracer = std::make_shared<Tracer>();
  return {tracer, &tracer->tape()};
}

Trace make_trace(Tape& tape, const CellBody& body, std::span<const TensorType> inputs,
                 std::size_t output_count) {
  LentGraph graph({&tape, [](Tape* used) { used->clear(); }});
  tape.set_lent(true);
  std::vector<Expr> arguments;
  for (const TensorType& type : inputs) arguments.push_back(graph.constant(Tensor::zeros(type)));
  std::vector<Expr> outputs(output_count);
  body(arguments, outputs);

  Trace trace;
  for (Expr& output : outputs) {
    trace.outputs.push_back(tape.type_of(tape.node(output, kTracedCell)));
    if (output.dtype() != trace.outputs.front().dtype) {
      fail(kTracedCell, "its outputs must have one dtype, but are {} and {}",
           trace.outputs.front().dtype, output.dtype());
    }
    output = flatten(output);
  }
  const NodeId result = tape.node(output_count == 1 ? outputs.front() : cat(outputs), kTracedCell);
  trace.result = copy_ops(tape, inputs.size(), trace)[result];
  for (ParameterId id = 0; id < tape.parameter_count(); ++id) {
    trace.parameters.push_back(tape.parameter(id).state);
  }
  return trace;
}

bool is_tracing(const Tape& tape) {
  const Evaluator& evaluator = tape.evaluator();
  return typeid(evaluator) == typeid(Tracer);
}

}  // namespace copse::detail
