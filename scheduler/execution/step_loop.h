#pragma once

#include <functional>
#include <vector>

#include <copse/executor.h>

#include "devices/device.h"
#include "runtime/support/work_board.h"

namespace copse::detail {

/// Runs a plan's steps on a device, each as soon as its predecessors have finished. There is no
/// barrier between depths.
class StepLoop {
 public:
  using OnStep = std::function<void(const StepEvent&)>;

  /// `on_step` may be empty. It must outlive the loop.
  explicit StepLoop(const OnStep& on_step) : on_step_(on_step) {}

  /// How many threads a plan is worth, of up to `most`.
  static std::size_t threads_for(const DeviceContext& context, const Plan& plan, std::size_t most);
  /// Runs a plan that the context has prepared. The first exception cancels the steps that have not
  /// started, and is thrown once the others have ended.
  RunReport run(DeviceContext& context, const Executable& executable, Slack slack, ThreadTeam& team,
                std::size_t threads);

 private:
  class Run;

  const OnStep& on_step_;
  WorkBoard board_;
  IdVector<StepId, std::uint32_t> waits_;  // Each step's unfinished predecessors.
};

}  // namespace copse::detail
