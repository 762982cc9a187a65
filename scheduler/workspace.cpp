#include "scheduler/workspace.h"

#include <algorithm>

#include "runtime/ir/print.h"
#include "runtime/support/fail.h"
#include "scheduler/execution/checks.h"
#include "scheduler/execution/read_value.h"
#include "scheduler/execution/watched_gradients.h"

namespace copse::detail {

/// Takes a round back when its scope ends, unless it was committed. Even then it drops the round's
/// backward pass, which is never read again.
class Workspace::Transaction {
 public:
  Transaction(MergedGraph& graph, const Round& round)
      : graph_(graph), round_(round), mark_(graph.mark()) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() { graph_.roll_back(mark_, round_.selection.nodes); }

  void commit() { mark_ = {graph_.buckets.mark(), round_.forward_code}; }

 private:
  MergedGraph& graph_;
  const Round& round_;
  MergedGraph::Mark mark_;
};

Workspace::Workspace(ExecutorState& executor)
    : executor_(executor),
      options_(executor.options()),
      context_(executor.device().make_context()),
      loop_(executor.team(), options_.on_step) {}

bool Workspace::has_values(std::span<const NodeId> outputs) {
  return std::ranges::all_of(outputs, [&](NodeId node) { return graph_.has_value(tape_, node); });
}

void Workspace::evaluate(std::span<const NodeId> outputs, Keep keep) {
  if (has_values(outputs)) return;
  {
    Transaction transaction(graph_, round_);
    run({.outputs = outputs, .keep = keep}, transaction);
  }
  call_value_hooks();
}

void Workspace::backward(NodeId loss) {
  Goal goal{.outputs = {&loss, 1}, .backward = true};
  if (tape_.has_computed_lookups) {  // Their ids must exist before the backward pass is planned.
    evaluate(goal.outputs, Keep::everything);
    goal.read_indices = [this](Ref from, std::span<Index> indices) {
      read_value(graph_.code, tape_.bindings(), *context_, from, std::as_writable_bytes(indices));
    };
  }
  WatchedGradients gradients;
  {
    Transaction transaction(graph_, round_);
    run(goal, transaction);
    gradients.read(recorder_, graph_.code, round_.backward.watched, *context_);
    if (round_.uses) round_.uses->report(*context_);
  }
  gradients.add_zeros(recorder_, loss);
  call_value_hooks();
  gradients.deliver(recorder_.watchers());  // Only now, since a user's hook may use the graph.
}

void Workspace::call_value_hooks() {
  for (const NodeId node : round_.hooked) {
    recorder_.value_hooks().extract(node).mapped()(recorder_.read(node));
  }
}

std::string Workspace::explain(std::span<const NodeId> outputs) {
  const Transaction never_committed(graph_, round_);
  plan({outputs});
  return print_plan({graph_.code, round_.plan, tape_.bindings()});
}

void Workspace::read(NodeId node, std::span<std::byte> bytes) {
  graph_.for_places(tape_, node, [&](Ref from, std::uint32_t floats) {
    if (const Instruction& value = graph_.code[from.value]; is_view(value.op)) {
      check_unchanged(tape_.bindings(), value);
    }
    read_value(graph_.code, tape_.bindings(), *context_, from, bytes.first(floats * sizeof(float)));
    bytes = bytes.subspan(floats * sizeof(float));
  });
}

void Workspace::begin_recording() {
  counted_nodes_ = 0;
  recording_since_ = Instant::clock::now();
}

void Workspace::reset() {
  profiler_.begin_graph();
  stacks_.trim();
  graph_.clear();
  round_.selection.clear();
  context_->reset();
  kept_floats_ = 0;
}

void Workspace::plan(const Goal& goal) {
  const PassOptions options{options_.policy, options_.fusion, options_.dedup, options_.check_finite,
                            context_->fuses_products()};
  plan_round(tape_, goal, options, graph_, round_, scratch_);
}

void Workspace::run(Goal goal, Transaction& transaction) {
  goal.hooks = &recorder_.value_hooks();
  FinishedRound finished{tape_, graph_, round_, recorder_.last_read()};
  finished.is_backward = goal.backward;
  finished.recorded_ops = static_cast<Index>(tape_.nodes.size() - counted_nodes_);
  finished.held_bytes = kept_floats_ * sizeof(float);
  finished.planning = Instant::clock::now();
  finished.recording = finished.recorded_ops > 0 ? recording_since_ : finished.planning;

  plan(goal);
  const Executable executable{graph_.code, round_.plan, tape_.bindings()};
  graph_.states.resize(graph_.code.size(), ValueState::merged);
  check_unchanged(executable);
  finished.scratch_floats =
      context_->prepare(executable, loop_.threads_for(*context_, round_.plan));
  const Slack slack = check_memory(finished.scratch_floats);

  finished.running = Instant::clock::now();
  try {
    finished.run = loop_.run(*context_, executable, slack);
  } catch (const RowRefused& refusal) {
    report_refusal(refusal, tape_, graph_.code, graph_.buckets);
  }
  if (options_.check_finite) check_finite(tape_, executable, round_.first_gradient(), *context_);

  context_->keep(round_.plan);
  kept_floats_ += round_.plan.kept_floats;
  finished.recomputed_ops = round_.selection.recomputed_ops + update_states();
  transaction.commit();

  counted_nodes_ = tape_.nodes.size();
  finished.done = recording_since_ = Instant::clock::now();
  profiler_.add(finished);
  executor_.logger().log(LogLevel::debug, "ran {} operations as {} kernels in {:.3f} ms",
                         finished.recorded_ops, round_.plan.steps.size(),
                         1e3 * seconds_between(finished.planning, finished.done));
}

Slack Workspace::check_memory(std::size_t scratch_floats) const {
  const Plan& plan = round_.plan;
  const std::size_t held = kept_floats_ * sizeof(float);
  const std::size_t more =
      (plan.kept_floats + plan.temporary_floats + scratch_floats) * sizeof(float);
  const std::size_t limit = options_.memory_limit;
  constexpr std::size_t kKindsOfMemory = 3;
  if (held + more <= limit) return {(limit - held - more) / sizeof(float) / kKindsOfMemory};
  const std::string message = fmt::format(
      "evaluate: needs {} bytes beside the {} that the graph holds, but the limit is {} "
      "(ExecutorOptions::memory_limit)",
      more, held, limit);
  if (more <= limit) throw GraphMemoryFull(message);
  throw Error(message);
}

Index Workspace::update_states() {
  Index recomputed = 0;
  for (const auto& [value, storage, offset] : round_.plan.placements) {
    ValueState& state = graph_.states[value];
    if (state == ValueState::computed) {
      const CellProgram* cell = graph_.code[value].attributes.cell;
      recomputed += graph_.code[value].rows * (cell == nullptr ? 1 : std::ssize(cell->steps));
    }
    state = storage == Storage::kept ? ValueState::stored : ValueState::computed;
  }
  return recomputed;
}

}  // namespace copse::detail
