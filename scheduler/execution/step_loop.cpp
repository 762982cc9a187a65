#include "scheduler/execution/step_loop.h"

#include <tbb/task_group.h>

#include "ops/host/float_mode.h"
#include "scheduler/execution/visible_order.h"

namespace copse::detail {

/// One run of one plan.
class StepLoop::Run {
 public:
  Run(StepLoop& loop, const Code& code, const Plan& plan, const StepRunner& runner)
      : loop_(loop), code_(code), plan_(plan), runner_(runner) {}

  void in_order() {
    const KernelFloatMode mode;
    for (StepId id = 0; id < plan_.steps.size(); ++id) {
      notify(id, false);
      runner_.run(plan_.steps[id], {}, loop_.scratch_.front());
      notify(id, true);
    }
  }

  void in_parallel() {
    loop_.countdowns_.clear();
    for (const Step& step : plan_.steps) loop_.countdowns_.push_back({step.predecessor_count});
    loop_.arena_.execute(order_.task(this, [&] {
      tbb::task_group tasks;
      tasks_ = &tasks;
      tasks.run_and_wait([&] {
        for (StepId id = 1; id < plan_.steps.size(); ++id) {
          if (plan_.steps[id].predecessor_count == 0) spawn(id);
        }
        work(0, start(0));
      });
    }));
  }

 private:
  void spawn(StepId id) {
    tasks_->run(order_.task(&loop_.countdowns_[id], [this, id] { work(id, start(id)); }));
  }

  /// Spawns all tiles of a ready step but the first, which it returns.
  Tile start(StepId id) {
    notify(id, false);
    const std::size_t count = runner_.tile_count(plan_.steps[id], loop_.scratch_.size());
    countdown(id).store(narrow(count), std::memory_order_release);
    for (std::size_t index = 1; index < count; ++index) {
      const Tile tile{index, count};
      tasks_->run(order_.task(&loop_.countdowns_[id], [this, id, tile] { work(id, tile); }));
    }
    return {0, count};
  }

  /// Whoever ends a step carries on with one of those it makes ready, so a chain spawns no task.
  void work(StepId id, Tile tile) {
    const KernelFloatMode mode;
    ThreadScratch& scratch = loop_.scratch_[tbb::this_task_arena::current_thread_index()];
    const TokenScope one_thread_per_slot(&scratch, &scratch);
    while (true) {
      runner_.run(plan_.steps[id], tile, scratch);
      if (!count_down(id)) return;
      notify(id, true);
      StepId next = kNone;
      for (const StepId successor : plan_.successors_of(plan_.steps[id])) {
        if (!count_down(successor)) continue;
        if (next == kNone) {
          next = successor;
        } else {
          spawn(successor);
        }
      }
      if (next == kNone || tbb::is_current_task_group_canceling()) return;
      id = next;
      tile = start(id);
    }
  }

  std::atomic_ref<std::uint32_t> countdown(StepId id) const {
    return std::atomic_ref(loop_.countdowns_[id].left);
  }
  bool count_down(StepId id) const {
    return countdown(id).fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

  void notify(StepId id, bool finished) const {
    if (!loop_.options_.on_step) return;
    const Step& step = plan_.steps[id];
    loop_.options_.on_step({id, info(code_[plan_.leader(step)].op).name, step.rows, finished});
  }

  StepLoop& loop_;
  const Code& code_;
  const Plan& plan_;
  const StepRunner& runner_;
  tbb::task_group* tasks_ = nullptr;
  TaskOrder order_;
};

void StepLoop::run(const Code& code, const Plan& plan, const StepRunner& runner) {
  // Waking a thread takes tens of microseconds, which it must be able to win back.
  constexpr std::uint64_t kLeastSharedWork = 8 * kLeastTileWork;
  Run run(*this, code, plan, runner);
  if (options_.threads == 1 || plan.work - plan.critical_path < kLeastSharedWork) {
    run.in_order();
  } else {
    run.in_parallel();
  }
}

}  // namespace copse::detail
