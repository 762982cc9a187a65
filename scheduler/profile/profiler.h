#pragma once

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

  void begin_graph();
  void add(FinishedRound round);
  void add_update(Instant begin, Instant end);
  void reset();

  /// The profile of all of them together, for a device with that many tracks. There is at least
  /// one.
  static Profile profile(std::span<Profiler* const> profilers, int tracks);

 private:
  const ExecutorOptions& options_;
  std::mutex mutex_;  // Guards the rest.
  Instant since_;
  Counters counters_;
  Diagnosis diagnosis_;
  TraceLog trace_;
};

}  // namespace copse::detail
