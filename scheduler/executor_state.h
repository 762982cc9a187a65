#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include <copse/executor.h>

#include "devices/cpu/device.h"
#include "runtime/support/logger.h"
#include "scheduler/profile/profiler.h"

namespace copse::detail {

class Recorder;
class Workspace;

/// What an executor shares with its graphs and optimizers, any of which may outlive it. All members
/// are safe to call from several threads.
class ExecutorState : public std::enable_shared_from_this<ExecutorState> {
 public:
  explicit ExecutorState(ExecutorOptions options);
  ~ExecutorState();

  const ExecutorOptions& options() const { return options_; }
  const Logger& logger() const { return logger_; }
  Device& device() { return accelerator_ ? *accelerator_ : cpu_; }
  /// For work that stays on the CPU whatever the device.
  cpu::CpuDevice& cpu() { return cpu_; }
  ThreadTeam& team() { return team_; }

  /// An idle workspace, which is emptied and becomes idle again when the pointer is dropped.
  std::shared_ptr<Workspace> lend_workspace();
  /// The recorder of one, likewise.
  std::shared_ptr<Recorder> lend_recorder();
  std::uint32_t next_random_step() { return random_step_.fetch_add(1, std::memory_order_relaxed); }

  const DeviceSpeed& speed() const { return speed_; }
  /// For a step that changed so many elements of parameters.
  void count_update(Instant begin, Instant end, std::size_t elements) {
    updates_.add_update(begin, end, price_update(elements, speed_));
  }
  Profile profile();
  void reset_profile();

 private:
  std::vector<Profiler*> profilers();

  ExecutorOptions options_;
  Logger logger_;
  ThreadTeam team_;
  cpu::CpuDevice cpu_;
  std::unique_ptr<Device> accelerator_;
  DeviceSpeed speed_ = device().nominal_speed();
  std::once_flag measures_peak_;
  double peak_ = 0;  // In flops per second and thread.
  std::atomic<std::uint32_t> random_step_ = 0;

  Profiler updates_{options_};

  std::mutex mutex_;  // Guards the rest.
  std::vector<std::unique_ptr<Workspace>> workspaces_;
  std::vector<Workspace*> idle_;
};

}  // namespace copse::detail
