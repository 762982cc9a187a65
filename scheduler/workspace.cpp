#include "scheduler/workspace.h"

#include <algorithm>

#include "runtime/ir/print.h"
#include "runtime/support/fail.h"
#include "scheduler/execution/checks.h"
#include "scheduler/execution/read_value.h"
#include "scheduler/execution/watched_gradients.h"

namespace copse::detail {

Workspace::Transaction::~Transaction() {
  if (workspace_ == nullptr) return;
  workspace_->graph_.roll_back(mark_, workspace_->round_.selection.nodes);
}

void Workspace::Transaction::commit() {
  mark_ = {workspace_->graph_.buckets.mark(), workspace_->round_.forward_code};
}

Workspace::Workspace(ExecutorState& executor)
    : executor_(executor),
      options_(executor.options()),
      context_(executor.device().make_context()),
      loop_(options_.on_step) {}

bool Workspace::has_values(std::span<const NodeId> outputs) {
  return std::ranges::all_of(outputs, [&](NodeId node) { return graph_.has_value(tape_, node); });
}

void Workspace::evaluate(std::span<const NodeId> outputs, Keep keep) {
  if (has_values(outputs)) return;
  {
    Transaction transaction(*this);
    run({.outputs = outputs, .keep = keep}, transaction);
  }
  call_value_hooks();
}

void Workspace::backward(NodeId loss) {
  if (group_ != nullptr) {
    fail("backward",
         "a sample that is recorded in parallel must not run it; return the loss to "
         "parallel_backward");
  }
  end_backward(loss, begin_backward(loss, Accumulation::at_once));
}

Workspace::Transaction Workspace::begin_backward(NodeId loss, Accumulation accumulation) {
  Goal goal{.outputs = {&loss, 1}, .backward = true, .accumulation = accumulation};
  if (tape_.has_computed_lookups) {  // Their ids must exist before the backward pass is planned.
    evaluate(goal.outputs, Keep::everything);
    goal.read_indices = [this](Ref from, std::span<Index> indices) {
      read_value(graph_.code, tape_.bindings(), *context_, from, std::as_writable_bytes(indices));
    };
  }
  Transaction transaction(*this);
  run(goal, transaction);
  has_deferred_plan_ = accumulation != Accumulation::at_once;
  if (has_deferred_plan_) {
    plan_accumulations(pass_options(), graph_, round_, scratch_);
    // If it is to be refused, that must happen before any other graph has added to a gradient.
    const std::size_t threads = StepLoop::threads_for(*context_, round_.plan, options_.threads);
    check_memory(context_->prepare({graph_.code, round_.plan, tape_.bindings()}, threads));
  }
  return transaction;
}

void Workspace::end_backward(NodeId loss, Transaction transaction) {
  WatchedGradients gradients;
  {
    const Transaction until_read = std::move(transaction);
    if (has_deferred_plan_) run_accumulations();
    gradients.read(recorder_, graph_.code, round_.backward.watched, *context_);
    if (round_.uses) round_.uses->report(*context_);
  }
  gradients.add_zeros(recorder_, loss);
  call_value_hooks();
  gradients.deliver(recorder_.watchers());  // Only now, since a user's hook may use the graph.
}

void Workspace::call_value_hooks() {
  for (const NodeId node : round_.hooked) {
    auto call = [hook = std::move(recorder_.value_hooks().extract(node).mapped()),
                 value = recorder_.read(node)] { hook(value); };
    if (group_ == nullptr) {
      call();
    } else {
      group_->due_hooks.emplace_back(std::move(call));
    }
  }
}

std::string Workspace::explain(std::span<const NodeId> outputs) {
  const Transaction never_committed(*this);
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
  counted_ = TapeSize::of(tape_);
  recording_since_ = Instant::clock::now();
}

void Workspace::reset_rounds() {
  graph_.clear();
  const bool forgot_cells = round_.selection.clear();
  if (forgot_cells) plans_.clear();
  profiler_.begin_graph(forgot_cells);
  plans_.begin_graph();
  context_->reset();
  stores_.reset();
  kept_floats_ = 0;
  counted_ = counted_.within(TapeSize::of(tape_));
  bytes_at_reset_ = bytes_after_first_round_ = bytes_in_use();
}

void Workspace::reset() {
  reset_rounds();
  stacks_.trim();
  group_ = nullptr;
}

// The first round after a reset may compute again what other nodes still need. Waiting for twice
// its growth keeps that a small part of the work.
bool Workspace::has_outgrown() const {
  constexpr std::size_t kLeastBytes = std::size_t{2} << 20U;
  const std::size_t growth = bytes_in_use() - bytes_at_reset_;
  return growth > options_.memory_limit / 2 ||
         growth > kLeastBytes + 2 * (bytes_after_first_round_ - bytes_at_reset_);
}

std::size_t Workspace::bytes_in_use() const {
  constexpr std::size_t kPerNode = 48, kPerInstruction = 512;
  return tape_.nodes.size() * kPerNode + graph_.code.size() * kPerInstruction +
         (tape_.inputs.floats().size() + kept_floats_) * sizeof(float);
}

PassOptions Workspace::pass_options() const {
  return {options_.policy, options_.fusion, options_.dedup, options_.check_finite,
          context_->fuses_products()};
}

bool Workspace::plan(const Goal& goal) {
  if (options_.reuse_plans && !profiler_.needs_selection()) {
    return plans_.plan(tape_, goal, pass_options(), graph_, round_, scratch_);
  }
  plan_round(tape_, goal, pass_options(), graph_, round_, scratch_);
  return false;
}

FinishedRound Workspace::begin_report() const {
  FinishedRound finished{tape_, graph_, round_, recorder_.last_read(), options_, executor_.speed()};
  finished.first_ref = graph_.code.mark().refs;
  finished.recording = finished.planning = Instant::clock::now();
  return finished;
}

void Workspace::run(Goal goal, Transaction& transaction) try {
  goal.outputs = stores_.with_pending(goal.outputs);
  goal.hooks = &recorder_.value_hooks();
  FinishedRound finished = begin_report();
  finished.outputs = goal.outputs;
  finished.keep = goal.keep;
  finished.is_backward = goal.backward;
  finished.recorded = TapeSize::of(tape_).since(counted_);
  if (finished.recorded.nodes > 0) finished.recording = recording_since_;

  finished.reused_plan = plan(goal);
  graph_.states.resize(graph_.code.size(), ValueState::merged);
  run_plan(group_ == nullptr ? executor_.team() : *group_->team, finished);

  context_->keep(round_.plan);
  kept_floats_ += round_.plan.kept_floats;
  finished.recomputed_ops = round_.selection.recomputed_ops + update_states();
  finished.recomputed = recomputed_;
  transaction.commit();
  if (round_.first_value == ValueId(0)) bytes_after_first_round_ = bytes_in_use();
  stores_.hand_over();

  counted_ = TapeSize::of(tape_);
  finished.done = recording_since_ = Instant::clock::now();
  profiler_.add(finished);
  executor_.logger().log(LogLevel::debug, "ran {} operations as {} kernels in {:.3f} ms",
                         finished.recorded.nodes, round_.plan.steps.size(),
                         1e3 * seconds_between(finished.planning, finished.done));
} catch (...) {
  stores_.drop_pending();  // One of those may be the cause, and must not fail the next round too.
  throw;
}

void Workspace::run_accumulations() {
  FinishedRound finished = begin_report();
  finished.is_backward = finished.is_continuation = true;
  run_plan(executor_.team(), finished);
  finished.done = Instant::clock::now();
  profiler_.add(finished);
}

void Workspace::run_plan(ThreadTeam& team, FinishedRound& finished) {
  const Executable executable{graph_.code, round_.plan, tape_.bindings()};
  check_unchanged(executable);
  const std::size_t threads = StepLoop::threads_for(*context_, round_.plan, team.size());
  finished.threads = threads;
  finished.held_bytes = kept_floats_ * sizeof(float);
  finished.scratch_floats = context_->prepare(executable, threads);
  const Slack slack = check_memory(finished.scratch_floats);

  finished.running = Instant::clock::now();
  try {
    finished.run = loop_.run(*context_, executable, slack, team, threads);
  } catch (const RowRefused& refusal) {
    report_refusal(refusal, tape_, graph_.code, graph_.buckets);
  }
  if (options_.check_finite) check_finite(tape_, executable, round_.first_gradient(), *context_);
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
  recomputed_.clear();
  for (const auto& [value, storage, offset] : round_.plan.placements) {
    ValueState& state = graph_.states[value];
    if (state == ValueState::computed) {
      recomputed_.push_back(value);
      const CellProgram* cell = graph_.code[value].attributes.cell;
      recomputed += graph_.code[value].rows * (cell == nullptr ? 1 : std::ssize(cell->steps));
    }
    state = storage == Storage::kept ? ValueState::stored : ValueState::computed;
  }
  return recomputed;
}

}  // namespace copse::detail
