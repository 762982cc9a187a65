// The members of `Expr` that look at what was recorded, and run nothing.

#include <ostream>
#include <set>

#include "ops/recording/record.h"

namespace copse {

using namespace detail;

namespace {

/// The operands that may pass on the need for a gradient. For a call, that is any of its inputs.
std::span<const NodeId> sources_of(const Tape& tape, NodeId node) {
  return tape.signature_of(node).op == Op::call ? tape.given_operands(node)
                                                : tape.nodes.operands(node);
}

bool is_leaf(const Tape& tape, NodeId node) {
  return tape.signature_of(node).attributes.flow != Flow::if_operands_do ||
         tape.given_operands(node).empty();
}

/// The parameters that a node reads itself, among which some may be `kNone`.
std::vector<ParameterId> parameters_of(const Signature& signature) {
  std::vector<ParameterId> parameters(signature.cell_parameters.begin(),
                                      signature.cell_parameters.end());
  parameters.insert(parameters.end(), {signature.parameter, signature.bias});
  return parameters;
}

/// `known` has the answer for all earlier nodes.
bool find_requires_grad(const Tape& tape, const IdVector<NodeId, bool>& known, NodeId node) {
  const Signature& signature = tape.signature_of(node);
  const Attributes& attributes = signature.attributes;
  if (attributes.flow != Flow::if_operands_do) return attributes.flow == Flow::always;
  const auto trains = [&](ParameterId id) { return id != kNone && !tape.parameters[id].frozen; };
  const auto requires_grad = [&](NodeId source) -> bool { return known[source]; };
  return is_floating(attributes.dtype) &&
         (trains(signature.parameter) || trains(signature.bias) ||
          std::ranges::any_of(signature.cell_parameters, trains) ||
          std::ranges::any_of(sources_of(tape, node), requires_grad));
}

/// Visits `last` and its ancestors, latest first, along the edges that `follows(node, operand)`.
template <class Follows, class Visit>
void walk_back(const Tape& tape, NodeId last, const Follows& follows, const Visit& visit) {
  for (std::set<NodeId, std::greater<>> open{last}; !open.empty();) {
    const NodeId node = open.extract(open.begin()).value();
    visit(node);
    for (const NodeId operand : tape.given_operands(node)) {
      if (follows(node, operand)) open.insert(operand);
    }
  }
}

const char* name_of(const Signature& signature) {
  return detail::name_of(signature.op, signature.attributes);
}

std::optional<Tensor>* kept_gradient(Recorder& recorder, NodeId node) {
  const Tape& tape = recorder.tape();
  if (tape.signature_of(node).op != Op::watch) return nullptr;
  return &recorder.watchers()[WatcherId(tape.nodes.data(node))].gradient;
}

ParameterState* whole_parameter(const Tape& tape, NodeId node) {
  const Signature& signature = tape.signature_of(node);
  return signature.op == Op::parameter ? tape.parameters[signature.parameter].state.get() : nullptr;
}

}  // namespace

bool Expr::requires_grad() const {
  Recorder& recorder = Recorder::of(*this, "requires_grad");
  IdVector<NodeId, bool>& known = recorder.requires_grad();
  while (known.size() <= node()) {
    known.push_back(find_requires_grad(recorder.tape(), known, known.end_id()));
  }
  return known[NodeId(node())];
}

std::optional<Tensor> Expr::grad() const {
  Recorder& recorder = Recorder::of(*this, "grad");
  if (const auto* kept = kept_gradient(recorder, NodeId(node()))) return *kept;
  ParameterState* parameter = whole_parameter(recorder.tape(), NodeId(node()));
  if (parameter == nullptr || !parameter->gradient.exists()) return std::nullopt;
  return parameter->dense_gradient();
}

void Expr::zero_grad() const {
  Recorder& recorder = Recorder::of(*this, "zero_grad");
  if (auto* kept = kept_gradient(recorder, NodeId(node())); kept != nullptr && kept->has_value()) {
    *kept = Tensor::zeros(recorder.tape().type_of(NodeId(node())));
  }
  if (ParameterState* parameter = whole_parameter(recorder.tape(), NodeId(node()))) {
    parameter->zero_grad();
  }
}

std::optional<Expr::Producer> Expr::op() const {
  Recorder& recorder = Recorder::of(*this, "op");
  const Tape& tape = recorder.tape();
  if (is_leaf(tape, NodeId(node()))) return std::nullopt;
  Producer producer{name_of(tape.signature_of(NodeId(node())))};
  for (const NodeId operand : tape.given_operands(NodeId(node()))) {
    producer.inputs.push_back(recorder.handle(operand));
  }
  return producer;
}

std::vector<Expr> Expr::tape() const {
  Recorder& recorder = Recorder::of(*this, "tape");
  const Tape& tape = recorder.tape();
  const auto floating = [&](NodeId node) { return is_floating(dtype_of(tape.nodes[node].type)); };
  std::vector<Expr> values;
  walk_back(
      tape, NodeId(node()),
      [&](NodeId node, NodeId operand) {
        return !is_leaf(tape, node) && floating(node) && floating(operand);
      },
      [&](NodeId node) { values.push_back(recorder.handle(node)); });
  return values;
}

MemoryReport Expr::memory_report() const {
  const Tape& tape = Recorder::of(*this, "memory_report").tape();
  MemoryReport report;
  const auto count = [](MemoryReport::Total& total, std::size_t floats) {
    ++total.tensors;
    total.bytes += static_cast<Index>(floats * sizeof(float));
  };
  std::set<const ParameterState*> parameters;
  walk_back(
      tape, NodeId(node()), [](NodeId, NodeId) { return true; },
      [&](NodeId node) {
        const Signature& signature = tape.signature_of(node);
        for (const ParameterId id : parameters_of(signature)) {
          if (id != kNone) parameters.insert(tape.parameters[id].state.get());
        }
        if (signature.op == Op::input || signature.op == Op::stored || signature.op == Op::full) {
          count(report.constants, tape.floats_of(node));
        } else if (!is_view(signature.op) && !has_trait(signature.op, kRearranges)) {
          count(report.intermediates, tape.floats_of(node));
        }
      });
  for (const ParameterState* parameter : parameters) {
    count(report.parameters, parameter->values.size());
  }
  return report;
}

std::string to_string(Expr x) {
  if (!Recorder::is_live(x)) return "empty or stale Expr";
  const Argument value(x, "to_string");
  return fmt::format("#{} {} {} {}{}", value.node, name_of(value.tape().signature_of(value.node)),
                     value.shape(), value.dtype(), x.requires_grad() ? ", requires grad" : "");
}

std::ostream& operator<<(std::ostream& out, Expr x) { return out << to_string(x); }

}  // namespace copse
