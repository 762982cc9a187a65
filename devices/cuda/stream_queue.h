#pragma once

#include "devices/cuda/lowering/lowering.h"
#include "devices/cuda/step_timer.h"
#include "devices/cuda/stream_order.h"

namespace copse::detail::cuda {

/// One graph's streams. It queues a plan's commands on them, step by step. Once the plan is
/// finished or abandoned, the first stream follows all of them. The driver and the lowering must
/// outlive it.
class StreamQueue {
 public:
  StreamQueue(Driver& driver, const StreamOrder& order, const Lowering& lowering, Tracing tracing)
      : driver_(driver), order_(order), lowering_(lowering), tracing_(tracing) {}
  StreamQueue(const StreamQueue&) = delete;
  StreamQueue& operator=(const StreamQueue&) = delete;
  ~StreamQueue() { driver_.plans.remove(*done_); }

  /// The plan has been given its streams, and lowered into `upload`.
  void begin(const Executable& executable, Upload& upload);
  void queue(StepId id);
  RunReport finish();
  void abandon();

  /// Copies out what the finished plans have made, without waiting for anything else.
  void download(std::span<std::byte> to, Address from);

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
  void wait_for(StreamOrder::Streams others, std::uint32_t waiter);
  void join();
  void end_plan();

  Driver& driver_;
  const StreamOrder& order_;
  const Lowering& lowering_;
  Tracing tracing_;
  std::array<Stream, kWorkStreams> streams_{driver_.open_stream(), driver_.open_stream(),
                                            driver_.open_stream()};
  Stream read_stream_ = driver_.open_stream();
  std::unique_ptr<Event> crossing_ = driver_.make_event(false);  // For an edge between streams.
  std::unique_ptr<Event> done_ = driver_.make_event(false);
  StepTimer timer_{driver_};

  // Of the plan that has begun.
  const Executable* executable_ = nullptr;
  std::optional<ProfilerRange> plan_range_;
  StreamOrder::Streams unjoined_;  // Those with work that the first stream does not follow yet.
  RunReport report_;
};

}  // namespace copse::detail::cuda
