#include <copse/control.h>

#include "runtime/support/fail.h"
#include "runtime/tape/recorder.h"

namespace copse::detail {
namespace {

Recorder& recorder_of(std::span<const Expr> state, const char* op) {
  if (state.empty()) fail(op, "the state needs at least one value");
  return Recorder::of(state.front(), op);
}

}  // namespace

bool holds(Expr condition, const char* op, CallSite site) {
  Recorder::of(condition, op);
  if (condition.shape().size() != 1) {
    fail(op, "the condition needs one element, but has shape {}", condition.shape());
  }
  return condition.item<bool>(site);
}

Loop::Loop(const char* op, std::span<const Expr> state, const LoopOptions& options)
    : op_(op),
      options_(options),
      recorder_(recorder_of(state, op)),
      enclosing_(recorder_.context().iteration.index()) {
  if (options.parallel_iterations < 1) {
    fail(op, "parallel_iterations is {}, but must be at least 1", options.parallel_iterations);
  }
  if (options.maximum_iterations < 0) {
    fail(op, "maximum_iterations is {}, but must be at least 0", options.maximum_iterations);
  }
  for (const Expr value : state) {
    types_.push_back(recorder_.tape().type_of(recorder_.node(value, op)));
  }
  was_lent_ = recorder_.set_lent(true);
}

Loop::~Loop() {
  recorder_.set_lent(was_lent_);
  if (first_iteration_ == kNone) return;
  recorder_.provenance().set_pinned(IterationId(first_iteration_), false);
  recorder_.provenance().set_pinned(recorder_.context().iteration, false);
  recorder_.enter_iteration(IterationId(enclosing_));
}

bool Loop::begin_iteration() {
  if (begun_ == options_.maximum_iterations) return false;
  // Without a window, the scheduler need not know that there is a loop.
  if (options_.parallel_iterations != LoopOptions::kUnlimited) {
    const IterationId id = recorder_.provenance().add_iteration(
        {IterationId(enclosing_), IterationId(first_iteration_), begun_,
         options_.parallel_iterations});
    recorder_.provenance().set_pinned(id, true);
    if (begun_ > 1) recorder_.provenance().set_pinned(recorder_.context().iteration, false);
    first_iteration_ = recorder_.provenance().iteration(id).loop.index();
    recorder_.enter_iteration(id);
  }
  ++begun_;
  return true;
}

void Loop::check(std::span<const Expr> state) const {
  if (state.size() != types_.size()) {
    fail(op_, "iteration {} turned a state of {} values into one of {}", begun_ - 1, types_.size(),
         state.size());
  }
  for (std::size_t i = 0; i < state.size(); ++i) {
    const TensorType type = recorder_.tape().type_of(recorder_.node(state[i], op_));
    if (type == types_[i]) continue;
    fail(op_, "iteration {} turned value {} of the state from {} {} into {} {}", begun_ - 1, i,
         types_[i].shape, types_[i].dtype, type.shape, type.dtype);
  }
}

}  // namespace copse::detail
