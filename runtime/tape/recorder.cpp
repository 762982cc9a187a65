#include "runtime/tape/recorder.h"

#include <algorithm>

#include "runtime/support/fail.h"

namespace copse::detail {

std::size_t Tape::ShapeHash::operator()(const Shape& shape) const {
  std::uint64_t hash = shape.rank();
  for (const Index extent : shape.extents()) hash = WordHash::mix(hash, extent);
  return hash;
}

void Tape::reject(Expr x, const char* op) {
  if (x.tape_ == nullptr) fail(op, "got an empty Expr, which was never assigned");
  if (x.epoch_ != x.tape_->epoch_) {
    fail(op, "got a stale Expr, whose graph has been cleared or destroyed");
  }
  fail(op, "got an Expr from another graph");
}

void Tape::reject_size() {
  fail("graph", "it has over {} operations and operands; use smaller batches", kMaxSize);
}

bool Tape::set_no_grad(bool active) {
  if (active != context_.no_grad) forget_recent();
  return std::exchange(context_.no_grad, active);
}

SignatureId Tape::add_signature(Signature signature) {
  // The first operation always comes this way, and this way is rare.
  if (signatures_.empty()) evaluator_.begin_recording();
  Attributes& attributes = signature.attributes;
  attributes.dtype = dtype_of(signature.type);
  if (context_.no_grad && attributes.flow != Flow::always) attributes.flow = Flow::never;
  signatures_.push_back(std::move(signature));
  return narrow(signatures_.size() - 1);
}

Interned Tape::add_keyed(const PackedKey& key, Signature signature) {
  const TypeId type = signature.type;
  const Interned interned{add_signature(std::move(signature)), type};
  signature_ids_.emplace(key, interned);
  return interned;
}

// A key has a fixed size, so a list is keyed by its last words and the list before those.
std::uint32_t Tape::intern(std::span<const std::uint32_t> words) {
  std::uint32_t id = narrow(kNone - words.size());
  const auto word = [&](std::size_t i) { return i < words.size() ? words[i] : 0; };
  for (std::size_t i = 0; i < words.size(); i += 3) {
    const PackedKey key{pack_words(id, word(i)), pack_words(word(i + 1), word(i + 2))};
    id = list_ids_.try_emplace(key, narrow(list_ids_.size())).first->second;
  }
  return id;
}

TypeId Tape::intern(const Shape& shape, DType dtype) {
  auto found = shape_ids_.find(shape);
  if (found == shape_ids_.end()) {
    shapes_.push_back(shape);
    found = shape_ids_.emplace(shapes_.back(), narrow(shapes_.size() - 1) << kDTypeBits).first;
  }
  return with_dtype(found->second, dtype);
}

ParameterId Tape::find_or_add(const std::shared_ptr<ParameterState>& state) {
  const std::pair<const void*, bool> key(state.get(), freezes(*state));
  const auto found = parameter_ids_.find(key);
  if (found != parameter_ids_.end() && is_current(found->second)) return found->second;
  parameters_.push_back({state, state->version, key.second});
  return parameter_ids_[key] = narrow(parameters_.size() - 1);
}

bool Tape::is_current(ParameterId id) const {
  const ParameterUse& use = parameters_[id];
  return !use.stale() && use.frozen == freezes(*use.state);
}

std::span<const NodeId> Tape::nodes_of(std::span<const Expr> handles, const char* op) {
  listed_nodes_.clear();
  for (const Expr x : handles) listed_nodes_.push_back(node(x, op));
  return listed_nodes_;
}

std::uint32_t Tape::add_input(std::span<const std::byte> bytes, DType dtype) {
  const std::size_t offset = round_up(inputs_.size(), floats_per_element(dtype));
  const std::size_t end = offset + bytes.size() / sizeof(float);
  if (end > Shape::kMaxSize) fail("input", "one graph holds at most 8 GiB of inputs");
  inputs_.resize(end);
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(inputs_).subspan(offset)).begin());
  return narrow(offset);
}

RecordingContext Tape::switch_context(const RecordingContext& context) {
  const RecordingContext previous = context_;
  set_no_grad(context.no_grad);
  context_ = context;
  begin_segment();
  return previous;
}

void Tape::begin_sample(std::uint32_t id) {
  context_.sample = id;
  begin_segment();
}

IterationId Tape::add_iteration(const Iteration& iteration) {
  if (iterations_.size() == kMaxSize) reject_size();
  const IterationId id = narrow(iterations_.size());
  iterations_.push_back(iteration);
  if (iteration.loop == kNone) iterations_.back().loop = id;
  return id;
}

void Tape::enter_iteration(IterationId id) {
  context_.iteration = id;
  begin_segment();
}

void Tape::enter_scope(ScopeId id) {
  context_.scope = id;
  begin_segment();
}

void Tape::annotate(NodeId node, std::string_view text) {
  constexpr std::size_t kLongest = 24;
  if (keeps_annotations_) annotations_.emplace_back(node, shortened(text, kLongest));
}

// Destructors come here. Without memory for a segment, nodes count for the last one, which changes
// no value.
void Tape::begin_segment() noexcept try {
  has_samples_ |= context_.sample != 0;
  if (segments_.back().first_node == nodes_.size()) segments_.pop_back();
  segments_.push_back({nodes_.size(), context_.sample, context_.iteration, context_.scope});
} catch (const std::bad_alloc&) {
}

const Segment& Tape::segment_of(NodeId node) const {
  return *std::prev(std::ranges::upper_bound(segments_, node, {}, &Segment::first_node));
}

void Tape::evaluate(std::span<const NodeId> outputs, Keep keep) {
  if (context_.waiter == nullptr) return evaluator_.evaluate(outputs, keep);
  while (!evaluator_.has_values(outputs)) context_.waiter->wait(outputs, keep);
}

Tensor Tape::read(NodeId node) const {
  Tensor value = Tensor::zeros(type_of(node));
  evaluator_.read(node, value.bytes());
  return value;
}

RandomKey Tape::next_random_key() {
  if (!random_step_) random_step_ = evaluator_.next_random_step();
  const std::uint32_t sample = context_.sample;
  return {evaluator_.random_seed(), *random_step_, sample, draws_by_sample_[sample]++};
}

void Tape::forget_recent() {
  recent_signatures_.fill({});
  recent_parameters_.fill({});
}

void Tape::clear() {
  ++epoch_;
  context_ = {.scope = context_.scope, .no_grad = context_.no_grad};  // Objects end those.
  in_gradcheck_ = has_samples_ = false;
  nodes_.clear();
  inputs_.clear();
  signatures_.clear();
  recycle(signature_ids_);
  shapes_.clear();
  recycle(shape_ids_);
  recycle(list_ids_);
  parameters_.clear();
  recycle(parameter_ids_);
  forget_recent();
  watchers_.clear();
  requires_grad_.clear();
  segments_.assign(1, {.scope = context_.scope});
  annotations_.clear();
  iterations_.clear();
  recycle(draws_by_sample_);
  random_step_.reset();
  evaluator_.reset();
}

}  // namespace copse::detail
