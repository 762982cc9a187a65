#pragma once

#include "devices/cuda/lowering/lowering.h"
#include "devices/cuda/step_timer.h"
#include "devices/cuda/stream_order.h"

namespace copse::detail::cuda {

/// Queues a plan's commands on their streams, step by step. Once the plan is finished or abandoned,
/// the main stream follows all of them. The driver and the lowering must outlive it.
class StreamQueue {
 public:
  StreamQueue(Driver& driver, const StreamOrder& order, const Lowering& lowering, Tracing tracing)
      : driver_(driver), order_(order), lowering_(lowering), tracing_(tracing) {}

  /// The plan has been given its streams, and lowered.
  void begin(const Executable& executable);
  void queue(StepId id);
  RunReport finish();
  void abandon();

  /// The end of the last plan that was finished.
  Event& done() const { return *done_; }

 private:
  /// A named stretch of time for NVIDIA's profilers.
  class ProfilerRange {
   public:
    ProfilerRange(Driver& driver, const char* name) : driver_(driver) { driver.begin_range(name); }
    ProfilerRange(const ProfilerRange&) = delete;
    ProfilerRange& operator=(const ProfilerRange&) = delete;
    ~ProfilerRange() { driver_.end_range(); }

   private:
    Driver& driver_;
  };

  void submit(Stream stream, const Launch& launch);
  void submit(Stream stream, const Gemm& gemm);
  void submit(Stream stream, const HostCall& call);
  void submit(Stream stream, const ErrorCheck& check);
  void wait_for(StreamOrder::Streams others, Stream stream);
  void join();

  Driver& driver_;
  const StreamOrder& order_;
  const Lowering& lowering_;
  Tracing tracing_;
  std::unique_ptr<Event> crossing_ = driver_.make_event(false);  // For an edge between streams.
  std::unique_ptr<Event> done_ = driver_.make_event(false);
  StepTimer timer_{driver_};

  // Of the plan that has begun.
  const Executable* executable_ = nullptr;
  std::optional<ProfilerRange> plan_range_;
  StreamOrder::Streams unjoined_;  // Those with work that the main stream does not follow yet.
  RunReport report_;
};

}  // namespace copse::detail::cuda
