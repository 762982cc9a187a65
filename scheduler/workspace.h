#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/tape/recorder.h"
#include "scheduler/control/stack_pool.h"
#include "scheduler/execution/step_loop.h"
#include "scheduler/executor_state.h"
#include "scheduler/plan_cache.h"
#include "scheduler/store/store_client.h"

namespace copse::detail {

/// Everything behind one graph: its recorder, what the passes have made of its tape, and its values
/// on the device. An executor lends it to one graph after another, so a warm one allocates nothing.
///
/// A round that throws leaves the workspace as it found it.
class Workspace final : public Evaluator {
 public:
  /// Takes a round back when it is destroyed, unless it was committed. Even then it drops the
  /// round's backward pass, which is never read again.
  class Transaction {
   public:
    explicit Transaction(Workspace& workspace)
        : workspace_(&workspace), mark_(workspace.graph_.mark()) {}
    Transaction(Transaction&& other) noexcept
        : workspace_(std::exchange(other.workspace_, nullptr)), mark_(other.mark_) {}
    ~Transaction();

    void commit();

   private:
    Workspace* workspace_;
    MergedGraph::Mark mark_;
  };

  explicit Workspace(ExecutorState& executor);

  Recorder& recorder() { return recorder_; }
  Profiler& profiler() { return profiler_; }
  StoreClient& stores() { return stores_; }
  const ExecutorState& executor() const { return executor_; }

  void begin_loan() { is_lent_ = true; }
  /// Empties it for the next borrower, unless that has been done since the loan began.
  void end_loan() {
    if (std::exchange(is_lent_, false)) recorder_.clear();
  }

  void evaluate(std::span<const NodeId> outputs, Keep keep) override;
  bool has_values(std::span<const NodeId> outputs) override;
  void read(NodeId node, std::span<std::byte> bytes) override;
  void backward(NodeId loss) override;
  std::string explain(std::span<const NodeId> outputs) override;
  void begin_recording() override;
  void reset_rounds() override;
  void reset() override;
  bool has_outgrown() const override;

  /// What the graph of one group of a batch does differently.
  struct Group {
    ThreadTeam* team;  ///< That runs its rounds.
    /// Calls of value hooks, which change what all groups share and so must wait for them.
    std::vector<std::function<void()>> due_hooks;
  };
  /// Until it is reset, it holds that group. The user may then run no backward pass, whose sums
  /// would race with those of other groups.
  void join(Group& group) { group_ = &group; }
  /// `backward` in two halves, between which it must not be used. If the accumulation is deferred,
  /// only the second changes what other graphs can see.
  Transaction begin_backward(NodeId loss, Accumulation accumulation);
  void end_backward(NodeId loss, Transaction transaction);

  StackPool& stacks() override { return stacks_; }
  DeviceKind device() override { return options_.device; }
  std::uint64_t random_seed() override { return options_.seed; }
  std::uint32_t next_random_step() override { return executor_.next_random_step(); }

 private:
  PassOptions pass_options() const;
  /// Returns whether it took a remembered plan.
  bool plan(const Goal& goal);
  FinishedRound begin_report() const;
  /// Plans and runs a round. Its backward pass stays readable for as long as the transaction lives.
  void run(Goal goal, Transaction& transaction);
  void run_accumulations();
  /// Runs the plan that has been made, and notes how that went.
  void run_plan(ThreadTeam& team, FinishedRound& finished);
  /// Calls and drops the hooks whose values exist by now.
  void call_value_hooks();
  /// Throws if the plan would pass the memory limit. Returns the slack that the limit leaves.
  Slack check_memory(std::size_t scratch_floats) const;
  /// Roughly, for the tape, the code and the kept values.
  std::size_t bytes_in_use() const;
  /// Notes which values have been computed or stored, and which ran a second time. Returns how many
  /// ops those stand for.
  Index update_states();

  ExecutorState& executor_;
  const ExecutorOptions& options_;
  std::unique_ptr<DeviceContext> context_;
  StepLoop loop_;
  StackPool stacks_{options_.sample_stack_bytes};

  Recorder recorder_{*this, options_.profiling == Profiling::trace, options_.dedup};
  const Tape& tape_ = recorder_.tape();
  MergedGraph graph_;
  Round round_;
  PassScratch scratch_;
  PlanCache plans_;
  std::size_t kept_floats_ = 0;  // By all rounds so far.
  StoreClient stores_{recorder_, graph_, *context_};
  // What `bytes_in_use` was when the rounds were last reset, and after the first since then.
  std::size_t bytes_at_reset_ = 0, bytes_after_first_round_ = 0;
  Group* group_ = nullptr;
  bool has_deferred_plan_ = false;
  bool is_lent_ = false;

  Profiler profiler_{options_};
  TapeSize counted_;  // What the profile has been told of.
  std::vector<ValueId> recomputed_;
  Instant recording_since_;
};

}  // namespace copse::detail
