#include "runtime/tape/recorder.h"

#include "runtime/support/fail.h"
#include "runtime/tensors/half.h"

namespace copse::detail {

void Recorder::clear() {
  first_key_ += pack_words(1, 0);
  // A `Scope` or a `NoGrad` lasts until its object is destroyed, whatever happens to the graph.
  context_ = {.scope = context_.scope, .no_grad = context_.no_grad};
  in_gradcheck_ = false;
  tape_.clear();
  begin_region();
  watchers_.clear();
  value_hooks_.clear();
  requires_grad_.clear();
  random_keys_.clear();
  recycle(parameter_ids_);
  forget_recent();
  if (!is_tracing()) evaluator_->reset();
}

void Recorder::reject(Expr x, const char* op) {
  if (x.recorder_ == nullptr) fail(op, "got an empty Expr, which was never assigned");
  if (!x.recorder_->is_in_epoch(x)) {
    fail(op, "got a stale Expr, whose graph has been cleared or destroyed");
  }
  fail(op, "got an Expr from another graph");
}

std::span<const NodeId> Recorder::nodes_of(std::span<const Expr> handles, const char* op) {
  listed_nodes_.clear();
  NodeId* next = listed_nodes_.extend(handles.size());
  for (const Expr x : handles) *next++ = node(x, op);
  return listed_nodes_;
}

Interned Recorder::add_signature(Signature&& signature) {
  // A graph's first op always needs a new signature, so checking here costs other ops nothing.
  if (tape_.signatures.size() == 0 && !is_tracing()) evaluator_->begin_recording();
  Flow& flow = signature.attributes.flow;
  if (context_.no_grad && flow != Flow::always) flow = Flow::never;
  tape_.has_computed_lookups |= signature.op == Op::lookup_computed && flow != Flow::never;
  return tape_.signatures.add(std::move(signature));
}

Interned Recorder::add_keyed(const SignatureKey::Packed& key, Signature&& signature) {
  const Interned interned = add_signature(std::move(signature));
  tape_.signatures.set_key(key, interned);
  return interned;
}

ParameterId Recorder::find_or_add(const std::shared_ptr<ParameterState>& state) {
  const std::pair<const void*, bool> key(state.get(), freezes(*state));
  const auto found = parameter_ids_.find(key);
  if (found != parameter_ids_.end() && is_current(found->second)) return found->second;
  tape_.parameters.push_back({state, state->values.version(), key.second});
  return parameter_ids_[key] = tape_.parameters.last_id();
}

bool Recorder::is_current(ParameterId id) const {
  const BoundParameter& bound = tape_.parameters[id];
  return !bound.stale() && bound.frozen == freezes(*bound.state);
}

void Recorder::forget_recent() {
  for (RecentParameter& each : recent_parameters_) each.seen.state = nullptr;
  for (RecentLinear& each : recent_linears_) each.weight.state = nullptr;
  for (auto& of_op : recent_elementwise_) of_op.fill({SignatureId(0), kNone});
}

RandomKey Recorder::next_random_key() {
  return random_keys_.next(evaluator("draw random numbers; apply dropout outside it"),
                           context_.sample);
}

RecordingContext Recorder::switch_context(const RecordingContext& context) {
  const RecordingContext previous = context_;
  set_no_grad(context.no_grad);
  context_ = context;
  begin_region();
  return previous;
}

bool Recorder::set_no_grad(bool active) {
  if (active != context_.no_grad) forget_recent();
  return std::exchange(context_.no_grad, active);
}

void Recorder::begin_sample(std::uint32_t id) {
  context_.sample = id;
  begin_region();
}

void Recorder::enter_iteration(IterationId id) {
  context_.iteration = id;
  begin_region();
}

void Recorder::enter_scope(ScopeId id) {
  context_.scope = id;
  begin_region();
}

void Recorder::begin_region() noexcept {
  tape_.provenance.begin_region(
      {tape_.nodes.end_id(), context_.sample, context_.iteration, context_.scope});
}

Evaluator& Recorder::evaluator(const char* action) const {
  if (is_tracing()) fail(kTracedCell, "its function must not {}", action);
  return *evaluator_;
}

void Recorder::evaluate(std::span<const NodeId> outputs, Keep keep) const {
  if (context_.waiter == nullptr) return evaluator().evaluate(outputs, keep);
  while (!evaluator().has_values(outputs)) context_.waiter->wait(outputs, keep);
}

Tensor Recorder::read(NodeId node) const {
  return tensor_from_graph(tape_.type_of(node), [&](auto bytes) { evaluator().read(node, bytes); });
}

void Recorder::note_read(CallSite site) {
  using Kind = ValueRead::Kind;
  note_read({context_.waiter == nullptr ? Kind::alone : Kind::waiting, site, context_.scope});
}

}  // namespace copse::detail
