#include "runtime/tape/recorder.h"

#include "runtime/support/fail.h"
#include "runtime/tensors/half.h"

namespace copse::detail {

void Recorder::clear() {
  // A `Scope` or a `NoGrad` lasts until its object is destroyed, whatever happens to the graph.
  context_ = {.scope = context_.scope, .no_grad = context_.no_grad};
  in_gradcheck_ = false;
  tape_.provenance.clear();
  cut_back_to({});
  random_keys_.clear();
  literal_uses_.clear();
  traced_draws_ = 0;
  transcript_ = nullptr;
  if (!is_tracing()) evaluator_->reset();
}

void Recorder::release(IdRange<NodeId> nodes) {
  releases_.release(nodes);
  first_key_ = releases_.epoch() << 32U;
}

void Recorder::drop_released() {
  begin_region();
  const Region* first = tape_.provenance.region_from(releases_.end_of_held(tape_.nodes.end_id()));
  if (first == nullptr) return;
  cut_back_to(*first);
  evaluator_->reset_rounds();
}

void Recorder::cut_back_to(Region first_dropped) {
  const NodeId end = first_dropped.first_node;
  releases_.cut_back_to(end);
  first_key_ = releases_.epoch() << 32U;
  tape_.truncate(first_dropped);
  begin_region();
  while (!watchers_.empty() && watchers_.back().node >= end) watchers_.pop_back();
  value_hooks_.erase(value_hooks_.lower_bound(end), value_hooks_.end());
  if (requires_grad_.size() > end.index()) requires_grad_.resize(end.index());
  if (end > NodeId(0)) return;
  recycle(parameter_ids_);
  forget_recent();
}

bool Recorder::is_live(Expr x) {
  if (x.recorder_ == nullptr) return false;
  const Recorder& self = *x.recorder_;
  return self.is_in_epoch(x) || (node_of(x) < self.tape_.nodes.end_id() &&
                                 self.releases_.holds(node_of(x), narrow(x.key_ >> 32U)));
}

void Recorder::check_older(Expr x, const Recorder* owner, const char* op) {
  if (x.recorder_ == nullptr) fail(op, "got an empty Expr, which was never assigned");
  if (!is_live(x)) {
    fail(op, "got a stale Expr, whose graph has been cleared or destroyed, or has released it");
  }
  if (x.recorder_ != owner) fail(op, "got an Expr from another graph");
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
  for (RecentCall& each : recent_calls_) each.callee = nullptr;
  for (auto& of_op : recent_elementwise_) of_op.fill({SignatureId(0), kNone});
}

RandomKey Recorder::next_random_key(std::uint32_t draws) {
  if (is_tracing()) return {.ordinal = std::exchange(traced_draws_, traced_draws_ + draws)};
  return random_keys_.next(*evaluator_, context_.sample, draws);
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
  tape_.provenance.begin_region({tape_.nodes.end_id(), context_.sample, context_.iteration,
                                 context_.scope, narrow(tape_.inputs.floats().size()),
                                 narrow(tape_.stored.size())});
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
