#pragma once

#include <copse/executor.h>

#include "devices/cuda/lowering/lowering.h"
#include "devices/cuda/step_timer.h"
#include "devices/cuda/stream_order.h"

namespace copse::detail::cuda {

/// Queues a plan's commands on their streams. However it ends, the main stream then follows all of
/// them. The driver must outlive it.
class StreamLoop {
 public:
  StreamLoop(Driver& driver, const ExecutorOptions& options) : driver_(driver), options_(options) {}

  DeviceCalls run(const Code& code, const Plan& plan, const StreamOrder& order,
                  const Lowering& lowering);
  /// The end of the last plan.
  Event& done() const { return *done_; }
  std::span<const TileTime> tile_times() const { return timer_.times(); }

 private:
  void run_step(const Code& code, const Plan& plan, StepId id, Stream stream,
                std::span<const Command> commands);
  void run_on_host(const Code& code, Stream stream, const HostCall& call);
  void hear(const Code& code, const Verdict& verdict);
  void wait_for(StreamOrder::Streams others, Stream stream);
  void join();

  Driver& driver_;
  const ExecutorOptions& options_;
  std::unique_ptr<Event> crossing_ = driver_.make_event(false);
  std::unique_ptr<Event> done_ = driver_.make_event(false);
  StreamOrder::Streams astray_;  // Those with work that the main stream does not follow yet.
  StepTimer timer_{driver_};
  DeviceCalls calls_;
};

}  // namespace copse::detail::cuda
