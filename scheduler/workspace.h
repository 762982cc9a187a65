#pragma once

#include <memory>
#include <vector>

#include "devices/device.h"
#include "runtime/tape/evaluator.h"
#include "scheduler/autodiff/differentiate.h"
#include "scheduler/batching/bucket.h"
#include "scheduler/batching/merge.h"
#include "scheduler/control/fiber.h"
#include "scheduler/executor_state.h"
#include "scheduler/planning/fuse.h"
#include "scheduler/planning/plan_memory.h"

namespace copse::detail {

/// Everything behind one graph: its tape, the passes that rewrite it, and its values. The passes
/// keep their arrays from graph to graph, so a warm workspace does not allocate.
///
/// An evaluation that throws leaves the workspace as it found it.
class Workspace final : public Evaluator {
 public:
  explicit Workspace(ExecutorState& executor);

  Tape& tape() { return tape_; }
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
  class Evaluation;
  enum class Progress : std::uint8_t { merged, computed, stored };

  Ref place(NodeId node) const { return merger_.place(bucketer_.buckets().slot(node)); }
  bool available(ValueId id) const;
  void truncate_code(const Code::Mark& mark);

  ExecutorState& executor_;
  const ExecutorOptions& options_;
  std::unique_ptr<DeviceContext> context_;

  StackPool stacks_{options_.sample_stack_bytes};
  Tape tape_{*this, options_.profiling == Profiling::trace};
  Code code_;
  Selection selection_;
  Plan plan_;

  Bucketer bucketer_{tape_, options_};
  Merger merger_{tape_, bucketer_.buckets(), options_, code_};
  Differentiator differentiator_{code_};
  UseCapture use_capture_{tape_, code_};
  Fuser fuser_{code_, selection_};
  MemoryPlanner memory_planner_{code_, selection_};

  std::vector<Progress> progress_;  // Per value.
  std::vector<ValueId> roots_;
  std::size_t kept_floats_ = 0;
  NodeId counted_nodes_ = 0;
  Instant recording_since_;
  Profiler profiler_{options_};
};

}  // namespace copse::detail
