#pragma once

#include <memory>
#include <mutex>

#include <copse/executor.h>

#include "scheduler/profile/counters.h"
#include "scheduler/profile/diagnosis.h"
#include "scheduler/profile/trace_log.h"

namespace copse::detail {

/// The profile of one workspace, or of an executor's updates. All members are thread-safe.
class Profiler {
 public:
  explicit Profiler(const ExecutorOptions& options) : options_(options) {}

  /// `forgot_cells` says that the programs of earlier graphs have been freed.
  void begin_graph(bool forgot_cells);
  void add(FinishedRound& round);
  void add_update(Instant begin, Instant end, double estimate);
  /// Whether the next round must go through the passes, for the pictures of a trace.
  bool needs_selection();
  void reset();

  /// The profile of all of them together. There is at least one.
  static Profile profile(std::span<Profiler* const> profilers);

 private:
  const ExecutorOptions& options_;
  std::mutex mutex_;  // Guards the rest.
  Instant since_;
  Counters counters_;
  std::unique_ptr<Diagnosis> diagnosis_ = std::make_unique<Diagnosis>();
  TraceLog trace_;
};

}  // namespace copse::detail
