#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include <tbb/task_arena.h>

#include <copse/executor.h>

#include "ops/host/step_runner.h"

namespace copse::detail {

/// Runs a plan's steps, each as soon as its predecessors have finished.
class StepLoop {
 public:
  StepLoop(tbb::task_arena& arena, const ExecutorOptions& options)
      : arena_(arena), options_(options), scratch_(options.threads) {}

  /// The first exception cancels the steps that have not started, and is thrown once the others
  /// have ended.
  void run(const Code& code, const Plan& plan, const StepRunner& runner);

 private:
  class Run;
  /// A step's unfinished predecessors and, once it has started, its unfinished tiles.
  struct alignas(kCacheLine) Countdown {
    std::uint32_t left;
  };

  tbb::task_arena& arena_;
  const ExecutorOptions& options_;
  std::vector<ThreadScratch> scratch_;  // Per slot of the arena.
  std::vector<Countdown> countdowns_;
};

}  // namespace copse::detail
