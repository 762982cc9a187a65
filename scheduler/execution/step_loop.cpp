#include "scheduler/execution/step_loop.h"

#include <atomic>

#include "runtime/ir/cost.h"
#include "runtime/support/float_mode.h"

namespace copse::detail {

/// One run of one plan. A `Job`'s item is a step, and its parts are that step's tiles.
class StepLoop::Run {
 public:
  Run(StepLoop& loop, DeviceContext& context, const Executable& executable)
      : loop_(loop), context_(context), executable_(executable) {}

  void in_order() const {
    const KernelFloatMode mode;
    for (const StepId id : plan_.steps.ids()) {
      notify(id, false);
      context_.run(id, {}, 0);
      finish(id);
    }
  }

  void in_parallel() const {
    loop_.countdowns_.clear();
    for (const Step& step : plan_.steps) loop_.countdowns_.push_back({step.predecessor_count});
    loop_.team_.run({0}, [this](Job job, TaskGroup& group, std::size_t thread) {
      if (job.item == 0 && job.part_count == 0) spawn_other_first_steps(group);
      work(job, group, thread);
    });
  }

 private:
  /// Those beside step 0 that wait for nothing.
  void spawn_other_first_steps(TaskGroup& group) const {
    for (const StepId id : IdRange<StepId>{StepId(1), plan_.steps.end_id()}) {
      if (plan_.steps[id].predecessor_count == 0) group.spawn({id.index()});
    }
  }

  /// Spawns all tiles of a ready step but the first, which it returns.
  Tile start(StepId id, TaskGroup& group) const {
    if (loop_.on_step_) group.isolate([&] { notify(id, false); });
    const auto count = narrow(context_.tile_count(id, loop_.team_.size()));
    countdown(id).store(count, std::memory_order_release);
    for (std::uint32_t index = 1; index < count; ++index) group.spawn({id.index(), index, count});
    return {0, count};
  }

  /// The thread that ends a step carries on with one of those that become ready, so a chain of
  /// steps spawns no task.
  void work(Job job, TaskGroup& group, std::size_t thread) const {
    const KernelFloatMode mode;
    StepId id(job.item);
    Tile tile = job.part_count == 0 ? start(id, group) : Tile{job.part, job.part_count};
    while (true) {
      const auto run_tile = [&] { context_.run(id, tile, thread); };
      plan_.steps[id].kind == StepKind::custom ? group.isolate(run_tile) : run_tile();
      if (!count_down(id)) return;
      loop_.on_step_ ? group.isolate([&] { finish(id); }) : finish(id);
      StepId next = kNone;
      for (const StepId successor : plan_.successors_of(plan_.steps[id])) {
        if (!count_down(successor)) continue;
        if (next == kNone) {
          next = successor;
        } else {
          group.spawn({successor.index()});
        }
      }
      if (next == kNone || group.cancelled()) return;
      id = next;
      tile = start(id, group);
    }
  }

  std::atomic_ref<std::uint32_t> countdown(StepId id) const {
    return std::atomic_ref(loop_.countdowns_[id].left);
  }
  /// Returns whether that was the last.
  bool count_down(StepId id) const {
    return countdown(id).fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

  void finish(StepId id) const {
    for (const Placement& placement : plan_.placements_of(plan_.steps[id])) {
      if (placement.storage != Storage::none) continue;
      const Instruction& accumulation = executable_.code[placement.value];
      if (!accumulation.completes_gradient || context_.is_asynchronous()) continue;
      executable_.bindings.parameter(accumulation)
          ->observers.notify(&BackwardObserver::on_gradient_ready);
    }
    notify(id, true);
  }

  void notify(StepId id, bool finished) const {
    if (!loop_.on_step_) return;
    const Step& step = plan_.steps[id];
    const Op op = executable_.code[plan_.leader(step)].op;
    loop_.on_step_({id.index(), info(op).name, step.rows, finished});
  }

  StepLoop& loop_;
  DeviceContext& context_;
  const Executable& executable_;
  const Plan& plan_ = executable_.plan;
};

std::size_t StepLoop::threads_for(const DeviceContext& context, const Plan& plan) const {
  // Waking a thread takes tens of microseconds, which it must be able to win back.
  constexpr std::uint64_t kLeastSharedWork = 8 * kLeastTileWork;
  const bool shares =
      !context.is_asynchronous() && plan.work - plan.critical_path >= kLeastSharedWork;
  return shares ? team_.size() : 1;
}

RunReport StepLoop::run(DeviceContext& context, const Executable& executable, Slack slack) {
  context.begin(executable, slack);
  try {
    const Run run(*this, context, executable);
    threads_for(context, executable.plan) > 1 ? run.in_parallel() : run.in_order();
    return context.finish();
  } catch (...) {
    context.abandon();
    throw;
  }
}

}  // namespace copse::detail
