#pragma once

#include <functional>
#include <vector>

#include <copse/executor.h>

#include "devices/device.h"
#include "runtime/support/buffer.h"
#include "runtime/support/thread_team.h"

namespace copse::detail {

/// Runs a plan's steps on a device, each as soon as its predecessors have finished. There is no
/// barrier between depths.
class StepLoop {
 public:
  using OnStep = std::function<void(const StepEvent&)>;

  /// `on_step` may be empty. It and the team must outlive the loop.
  StepLoop(ThreadTeam& team, const OnStep& on_step) : team_(team), on_step_(on_step) {}

  /// How many threads a plan is worth.
  std::size_t threads_for(const DeviceContext& context, const Plan& plan) const;
  /// Runs a plan that the context has prepared. The first exception cancels the steps that have not
  /// started, and is thrown once the others have ended.
  RunReport run(DeviceContext& context, const Executable& executable, Slack slack);

 private:
  class Run;
  /// A step's unfinished predecessors and, once it has started, its unfinished tiles.
  struct alignas(kCacheLine) Countdown {
    std::uint32_t left;
  };

  ThreadTeam& team_;
  const OnStep& on_step_;
  IdVector<StepId, Countdown> countdowns_;
};

}  // namespace copse::detail
