#include "scheduler/workspace.h"

#include <algorithm>

#include "runtime/ir/print.h"
#include "runtime/support/fail.h"
#include "scheduler/execution/checks.h"
#include "scheduler/execution/watched_gradients.h"

namespace copse::detail {

/// One trip through the pipeline. Unless it has run to the end, it undoes itself.
class Workspace::Evaluation {
 public:
  explicit Evaluation(Workspace& workspace) : w_(workspace), code_to_keep_(w_.code_.mark()) {
    facts_.recorded_ops = w_.tape_.nodes().size() - w_.counted_nodes_;
    facts_.held_bytes = w_.kept_floats_ * sizeof(float);
    facts_.planning = Instant::clock::now();
    facts_.recording = facts_.recorded_ops > 0 ? w_.recording_since_ : facts_.planning;
  }
  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;
  ~Evaluation() {
    if (!done_) w_.bucketer_.undo();
    w_.truncate_code(code_to_keep_);
  }

  void merge(std::span<const NodeId> outputs) {
    const auto order = w_.bucketer_.run(outputs);
    // So that a backward pass keeps the window of a loop that ran in several rounds.
    if (w_.bucketer_.windowed()) w_.code_.begin_phase();
    w_.merger_.merge(order);
    forward_code_ = w_.code_.mark();
    facts_.first_gradient = w_.code_.size();
    w_.roots_.clear();
    for (const NodeId output : outputs) w_.roots_.push_back(w_.place(output).value);
  }

  void differentiate(NodeId loss) {
    facts_.is_backward = true;
    UseCapture& uses = w_.use_capture_;
    const auto accumulations = w_.differentiator_.run(
        w_.place(loss), dtype_of(w_.tape_.nodes()[loss].type), uses.begin() ? &uses : nullptr);
    for (const auto roots : {accumulations, w_.differentiator_.watched(), uses.copies()}) {
      w_.roots_.insert(w_.roots_.end(), roots.begin(), roots.end());
    }
  }

  void plan(Keep keep) {
    w_.progress_.resize(w_.code_.size(), Progress::merged);
    w_.selection_.select(w_.code_, w_.roots_, [&](ValueId id) { return w_.available(id); });
    // What is needed a second time is kept, or a loop that reads as it goes would be quadratic.
    for (const ValueId id : w_.selection_.values()) {
      if (w_.progress_[id] == Progress::computed) w_.roots_.push_back(id);
    }
    w_.fuser_.run(w_.options_.fusion, w_.plan_);
    ValueId keep_below = keep == Keep::everything ? facts_.first_gradient : 0;
    if (w_.options_.check_finite) keep_below = w_.code_.size();
    w_.memory_planner_.run(w_.roots_, keep_below, w_.plan_);
#ifndef NDEBUG
    constexpr std::size_t kMostVerifiedSteps = 500;
    if (w_.plan_.steps.size() <= kMostVerifiedSteps) verify(w_.code_, w_.plan_);
#endif
  }

  void run() {
    const Plan& plan = w_.plan_;
    check_unchanged(w_.tape_, w_.code_, plan);
    check_memory();
    facts_.running = Instant::clock::now();

    try {
      facts_.calls = w_.context_->run(w_.tape_, w_.code_, plan);
    } catch (const RowRefused& refusal) {
      report(refusal, w_.tape_, w_.code_, w_.bucketer_.buckets());
    }
    if (w_.options_.check_finite) {
      check_finite(w_.tape_, w_.code_, plan, facts_.first_gradient, *w_.context_);
    }
    commit();
  }

 private:
  void check_memory() const {
    const std::size_t held = facts_.held_bytes;
    const std::size_t more = (w_.plan_.kept_floats + w_.plan_.temporary_floats) * sizeof(float);
    const std::size_t limit = w_.options_.memory_limit;
    if (held + more <= limit) return;
    const std::string message = fmt::format(
        "evaluate: needs {} bytes beside the {} that the graph holds, but the limit is {}", more,
        held, limit);
    if (more <= limit) throw CrowdedOut(message);
    throw Error(message);
  }

  void commit() {
    w_.context_->keep(w_.plan_);
    w_.kept_floats_ += w_.plan_.kept_floats;
    for (const auto& [value, storage, offset] : w_.plan_.placements) {
      Progress& progress = w_.progress_[value];
      if (progress == Progress::computed) facts_.recomputed_ops += w_.code_[value].rows;
      progress = storage == Storage::kept ? Progress::stored : Progress::computed;
    }
    done_ = true;
    code_to_keep_ = forward_code_;  // A backward pass is never read again.
    w_.counted_nodes_ = w_.tape_.nodes().size();

    facts_.done = w_.recording_since_ = Instant::clock::now();
    facts_.tiles = w_.context_->tile_times();
    w_.profiler_.add(facts_);
    w_.executor_.logger().log(LogLevel::debug, "ran {} operations as {} kernels in {:.3f} ms",
                              facts_.recorded_ops, w_.plan_.steps.size(),
                              1e3 * seconds_between(facts_.planning, facts_.done));
  }

  Workspace& w_;
  Code::Mark code_to_keep_;
  Code::Mark forward_code_;
  Evaluated facts_{w_.tape_, w_.bucketer_, w_.merger_, w_.code_, w_.plan_};
  bool done_ = false;
};

Workspace::Workspace(ExecutorState& executor)
    : executor_(executor),
      options_(executor.options()),
      context_(executor.device().make_context()) {}

bool Workspace::has_values(std::span<const NodeId> outputs) {
  return std::ranges::all_of(outputs, [&](NodeId node) {
    return bucketer_.buckets().placed(node) && available(place(node).value);
  });
}

void Workspace::evaluate(std::span<const NodeId> outputs, Keep keep) {
  if (has_values(outputs)) return;
  Evaluation evaluation(*this);
  evaluation.merge(outputs);
  evaluation.plan(keep);
  evaluation.run();
}

void Workspace::backward(NodeId loss) {
  WatchedGradients gradients;
  {
    Evaluation evaluation(*this);
    evaluation.merge({&loss, 1});
    evaluation.differentiate(loss);
    evaluation.plan(Keep::everything);
    evaluation.run();
    gradients.read(tape_, code_, differentiator_.watched(), *context_);
    use_capture_.deliver(*context_);
  }
  gradients.deliver(tape_.watchers());  // Only now, since a hook may use the graph.
}

std::string Workspace::explain(std::span<const NodeId> outputs) {
  Evaluation evaluation(*this);
  evaluation.merge(outputs);
  evaluation.plan(Keep::everything);
  return describe(tape_, code_, plan_);
}

void Workspace::read(NodeId node, std::span<std::byte> bytes) {
  const Ref from = place(node);
  if (is_view(code_[from.value].op)) check_unchanged(tape_, code_[from.value]);
  context_->read(tape_, code_, from, bytes);
}

void Workspace::begin_recording() {
  counted_nodes_ = 0;
  recording_since_ = Instant::clock::now();
}

void Workspace::reset() {
  profiler_.begin_graph();
  stacks_.trim();
  bucketer_.clear();
  truncate_code({});
  context_->reset();
  kept_floats_ = 0;
}

bool Workspace::available(ValueId id) const {
  return is_view(code_[id].op) || progress_[id] == Progress::stored;
}

void Workspace::truncate_code(const Code::Mark& mark) {
  code_.truncate(mark);
  progress_.resize(code_.size());
  merger_.forget_dropped_values();
}

}  // namespace copse::detail
