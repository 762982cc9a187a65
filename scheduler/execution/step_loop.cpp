#include "scheduler/execution/step_loop.h"

#include <algorithm>
#include <atomic>

#include "runtime/ir/cost.h"
#include "runtime/support/float_mode.h"

namespace copse::detail {

/// One run of one plan. As a job, its items are the steps. If the user follows them, each has a
/// second item, numbered after all the steps, which reports its start. So a slow `on_step` holds up
/// no other step.
class StepLoop::Run final : public WorkBoard::Job {
 public:
  Run(StepLoop& loop, DeviceContext& context, const Executable& executable, std::size_t threads)
      : loop_(loop), context_(context), executable_(executable), threads_(threads) {}

  void in_order() const {
    const KernelFloatMode mode;
    for (const StepId id : plan_.steps.ids()) {
      notify(id, false);
      context_.run(id, {}, 0);
      conclude(id);
    }
  }

  void in_parallel(ThreadTeam& team) {
    loop_.waits_.clear();
    for (const Step& step : plan_.steps) loop_.waits_.push_back(step.predecessor_count);
    loop_.board_.run(*this, (loop_.on_step_ ? 2 : 1) * step_count(), team, threads_);
  }

 private:
  std::uint32_t step_count() const { return narrow(plan_.steps.size()); }

  void begin(WorkBoard::Worker& worker) override {
    for (const StepId id : plan_.steps.ids()) {
      if (plan_.steps[id].predecessor_count == 0) start(id, worker);
    }
  }

  void start(StepId id, WorkBoard::Worker& worker) const {
    loop_.on_step_ ? worker.post(step_count() + id.index(), 1) : post_tiles(id, worker);
  }
  void post_tiles(StepId id, WorkBoard::Worker& worker) const {
    worker.post(id.index(), context_.tile_count(id, threads_));
  }

  void run(std::uint32_t item, Tile tile, WorkBoard::Worker& worker) override {
    if (item >= step_count()) {
      return worker.isolate([&] { notify(StepId(item - step_count()), false); });
    }
    const KernelFloatMode mode;
    const StepId id(item);
    const auto run_tile = [&] { context_.run(id, tile, worker.thread()); };
    plan_.steps[id].kind == StepKind::custom ? worker.isolate(run_tile) : run_tile();
  }

  void finish(std::uint32_t item, WorkBoard::Worker& worker) override {
    if (item >= step_count()) return post_tiles(StepId(item - step_count()), worker);
    const StepId id(item);
    loop_.on_step_ ? worker.isolate([&] { conclude(id); }) : conclude(id);
    for (const StepId successor : plan_.successors_of(plan_.steps[id])) {
      if (--std::atomic_ref(loop_.waits_[successor]) == 0) start(successor, worker);
    }
  }

  /// Tells those who follow the run that a step has finished.
  void conclude(StepId id) const {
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
  std::size_t threads_;
  const Plan& plan_ = executable_.plan;
};

std::size_t StepLoop::threads_for(const DeviceContext& context, const Plan& plan,
                                  std::size_t most) {
  // Waking a thread takes tens of microseconds, and data must then move between the cores. It must
  // be able to win both back.
  constexpr std::uint64_t kLeastSharedWork = 44 * kLeastTileWork;
  if (context.is_asynchronous() || plan.work - plan.critical_path < kLeastSharedWork) return 1;
  // More than the plan's mean width are still of use, in its widest steps.
  return std::min<std::size_t>(most,
                               2 * plan.work / std::max<std::uint64_t>(plan.critical_path, 1));
}

RunReport StepLoop::run(DeviceContext& context, const Executable& executable, Slack slack,
                        ThreadTeam& team, std::size_t threads) {
  context.begin(executable, slack);
  try {
    Run run(*this, context, executable, threads);
    threads > 1 ? run.in_parallel(team) : team.run_alone([&run] { run.in_order(); });
    return context.finish();
  } catch (...) {
    context.abandon();
    throw;
  }
}

}  // namespace copse::detail
