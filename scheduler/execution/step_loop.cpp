#include "scheduler/execution/step_loop.h"

#include "runtime/support/float_mode.h"
#include "scheduler/execution/step_event.h"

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
      run_tile(id, {}, 0);
      finish(id);
    }
  }

  void in_parallel() {
    loop_.countdowns_.clear();
    for (const Step& step : plan_.steps) loop_.countdowns_.push_back({step.predecessor_count});
    loop_.threads_.run({0}, [this](Job job, Crew& crew, std::size_t slot) {
      if (job.step == 0 && job.tile_count == 0) spawn_other_sources(crew);
      work(job, crew, slot);
    });
  }

 private:
  void run_tile(StepId id, Tile tile, std::size_t slot) const {
    const bool timed = loop_.options_.profiling == Profiling::trace;
    const Instant begin = timed ? Instant::clock::now() : Instant();
    runner_.run(plan_.steps[id], tile, loop_.scratch_[slot]);
    if (timed) {
      loop_.times_[slot].tiles.push_back(
          {id, std::this_thread::get_id(), begin, Instant::clock::now()});
    }
  }

  void spawn_other_sources(Crew& crew) const {
    for (StepId id = 1; id < plan_.steps.size(); ++id) {
      if (plan_.steps[id].predecessor_count == 0) crew.spawn({id});
    }
  }

  /// Spawns all tiles of a ready step but the first, which it returns.
  Tile start(StepId id, Crew& crew) {
    notify(id, false);
    const auto count = narrow(runner_.tile_count(plan_.steps[id], loop_.scratch_.size()));
    countdown(id).store(count, std::memory_order_release);
    for (std::uint32_t index = 1; index < count; ++index) crew.spawn({id, index, count});
    return {0, count};
  }

  /// Whoever ends a step carries on with one of those it makes ready, so a chain spawns no task.
  void work(Job job, Crew& crew, std::size_t slot) {
    const KernelFloatMode mode;
    StepId id = job.step;
    Tile tile = job.tile_count == 0 ? start(id, crew) : Tile{job.tile, job.tile_count};
    while (true) {
      run_tile(id, tile, slot);
      if (!count_down(id)) return;
      finish(id);
      StepId next = kNone;
      for (const StepId successor : plan_.successors_of(plan_.steps[id])) {
        if (!count_down(successor)) continue;
        if (next == kNone) {
          next = successor;
        } else {
          crew.spawn({successor});
        }
      }
      if (next == kNone || crew.cancelled()) return;
      id = next;
      tile = start(id, crew);
    }
  }

  std::atomic_ref<std::uint32_t> countdown(StepId id) const {
    return std::atomic_ref(loop_.countdowns_[id].left);
  }
  bool count_down(StepId id) const {
    return countdown(id).fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

  void finish(StepId id) const {
    runner_.finish(plan_.steps[id]);
    notify(id, true);
  }

  void notify(StepId id, bool finished) const {
    detail::notify(loop_.options_, code_, plan_, id, finished);
  }

  StepLoop& loop_;
  const Code& code_;
  const Plan& plan_;
  const StepRunner& runner_;
};

void StepLoop::run(const Code& code, const Plan& plan, const StepRunner& runner) {
  // Waking a thread takes tens of microseconds, which it must be able to win back.
  constexpr std::uint64_t kLeastSharedWork = 8 * kLeastTileWork;
  for (Times& times : times_) times.tiles.clear();
  Run run(*this, code, plan, runner);
  if (options_.threads == 1 || plan.work - plan.critical_path < kLeastSharedWork) {
    run.in_order();
  } else {
    run.in_parallel();
    std::vector<TileTime>& all = times_.front().tiles;
    for (const Times& times : std::span(times_).subspan(1)) {
      all.insert(all.end(), times.tiles.begin(), times.tiles.end());
    }
  }
}

}  // namespace copse::detail
