#include "runtime/tape.h"

#include <algorithm>

#include "runtime/fail.h"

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

SignatureId Tape::add_signature(Signature signature) {
  // The first operation always comes this way, and this way is rare.
  if (signatures_.empty()) evaluator_.begin_recording();
  signatures_.push_back(std::move(signature));
  return narrow(signatures_.size() - 1);
}

Interned Tape::add_keyed(const PackedKey& key, Signature signature) {
  const ShapeId shape = signature.shape;
  const Interned interned{add_signature(std::move(signature)), shape};
  signature_ids_.emplace(key, interned);
  return interned;
}

ShapeId Tape::intern(const Shape& shape) {
  if (const auto found = shape_ids_.find(shape); found != shape_ids_.end()) return found->second;
  shapes_.push_back(shape);
  return shape_ids_[shapes_.back()] = narrow(shapes_.size() - 1);
}

ParameterId Tape::find_or_add(const std::shared_ptr<ParameterState>& state) {
  const auto found = parameter_ids_.find(state.get());
  if (found != parameter_ids_.end() && !parameters_[found->second].stale()) return found->second;
  parameters_.push_back({state, state->version});
  return parameter_ids_[state.get()] = narrow(parameters_.size() - 1);
}

std::span<const NodeId> Tape::nodes_of(std::span<const Expr> handles, const char* op) {
  listed_nodes_.clear();
  for (const Expr x : handles) listed_nodes_.push_back(node(x, op));
  return listed_nodes_;
}

std::uint32_t Tape::add_input(std::span<const float> values) {
  const std::size_t offset = inputs_.size();
  if (offset + values.size() > Shape::kMaxSize) {
    fail("input", "one graph holds at most {} input elements", Shape::kMaxSize);
  }
  inputs_.insert(inputs_.end(), values.begin(), values.end());
  return narrow(offset);
}

void Tape::begin_sample(std::uint32_t id) { samples_.push_back({nodes_.size(), id}); }

std::uint32_t Tape::sample_of(NodeId node) const {
  const auto next = std::ranges::upper_bound(samples_, node, {}, &SampleStart::first_node);
  return next == samples_.begin() ? 0 : std::prev(next)->id;
}

RandomKey Tape::next_random_key() {
  if (!random_step_) random_step_ = evaluator_.next_random_step();
  const std::uint32_t sample = samples_.empty() ? 0 : samples_.back().id;
  return {evaluator_.random_seed(), *random_step_, sample, draws_by_sample_[sample]++};
}

void Tape::clear() {
  ++epoch_;
  lent_ = false;
  nodes_.clear();
  inputs_.clear();
  signatures_.clear();
  recycle(signature_ids_);
  shapes_.clear();
  recycle(shape_ids_);
  parameters_.clear();
  recycle(parameter_ids_);
  recent_signatures_.fill({});
  recent_parameters_.fill({});
  samples_.clear();
  recycle(draws_by_sample_);
  random_step_.reset();
  evaluator_.reset();
}

}  // namespace copse::detail
