#pragma once

#include <atomic>
#include <vector>

#include <copse/executor.h>

#include "devices/cpu/step_runner.h"
#include "devices/device.h"
#include "runtime/support/thread_team.h"

namespace copse::detail {

/// Runs a plan's steps, each as soon as its predecessors have finished.
class StepLoop {
 public:
  StepLoop(Threads& threads, const ExecutorOptions& options)
      : threads_(threads), options_(options), scratch_(options.threads), times_(options.threads) {}

  /// The first exception cancels the steps that have not started, and is thrown once the others
  /// have ended.
  void run(const Code& code, const Plan& plan, const StepRunner& runner);
  std::span<const TileTime> tile_times() const { return times_.front().tiles; }

 private:
  class Run;
  /// A step's unfinished predecessors and, once it has started, its unfinished tiles.
  struct alignas(kCacheLine) Countdown {
    std::uint32_t left;
  };

  struct alignas(kCacheLine) Times {
    std::vector<TileTime> tiles;
  };

  Threads& threads_;
  const ExecutorOptions& options_;
  std::vector<ThreadScratch> scratch_;  // Per slot.
  std::vector<Times> times_;            // Likewise, until a run ends and the first takes them all.
  std::vector<Countdown> countdowns_;
};

}  // namespace copse::detail
