#pragma once

#include <memory>

#include "runtime/tape/recorder.h"
#include "scheduler/control/stack_pool.h"
#include "scheduler/execution/step_loop.h"
#include "scheduler/executor_state.h"
#include "scheduler/pipeline.h"

namespace copse::detail {

/// Everything behind one graph: its recorder, what the passes have made of its tape, and its values
/// on the device. An executor lends it to one graph after another, so a warm one allocates nothing.
///
/// A round that throws leaves the workspace as it found it.
class Workspace final : public Evaluator {
 public:
  explicit Workspace(ExecutorState& executor);

  Recorder& recorder() { return recorder_; }
  Profiler& profiler() { return profiler_; }

  void evaluate(std::span<const NodeId> outputs, Keep keep) override;
  bool has_values(std::span<const NodeId> outputs) override;
  void read(NodeId node, std::span<std::byte> bytes) override;
  void backward(NodeId loss) override;
  std::string explain(std::span<const NodeId> outputs) override;
  void begin_recording() override;
  void reset() override;

  StackPool& stacks() override { return stacks_; }
  DeviceKind device() override { return options_.device; }
  std::uint64_t random_seed() override { return options_.seed; }
  std::uint32_t next_random_step() override { return executor_.next_random_step(); }

 private:
  class Transaction;

  void plan(const Goal& goal);
  /// Plans and runs a round. Its backward pass stays readable for as long as the transaction lives.
  void run(Goal goal, Transaction& transaction);
  /// Calls and drops the hooks whose values exist by now.
  void call_value_hooks();
  /// Throws if the plan would pass the memory limit. Returns the slack that the limit leaves.
  Slack check_memory(std::size_t scratch_floats) const;
  /// Notes which values have been computed or stored. Returns how many rows ran a second time.
  Index update_states();

  ExecutorState& executor_;
  const ExecutorOptions& options_;
  std::unique_ptr<DeviceContext> context_;
  StepLoop loop_;
  StackPool stacks_{options_.sample_stack_bytes};

  Recorder recorder_{*this, options_.profiling == Profiling::trace};
  const Tape& tape_ = recorder_.tape();
  MergedGraph graph_;
  Round round_;
  PassScratch scratch_;
  std::size_t kept_floats_ = 0;  // By all rounds so far.

  Profiler profiler_{options_};
  std::size_t counted_nodes_ = 0;  // Those that the profile has been told of.
  Instant recording_since_;
};

}  // namespace copse::detail
