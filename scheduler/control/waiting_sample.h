#pragma once

#include <exception>
#include <functional>
#include <span>
#include <vector>

#include "runtime/tape/recorder.h"
#include "scheduler/control/collector.h"
#include "scheduler/control/fiber.h"

namespace copse::detail {

/// Values that someone needs evaluated.
struct PendingRead {
  std::vector<NodeId> nodes;
  Keep keep = Keep::outputs;
  ValueRead cause;
  std::exception_ptr error;  ///< Why they could not be evaluated.
};

/// Evaluates all the reads as one batch. If that throws, it returns false and has changed nothing.
bool evaluate_together(Recorder& recorder, std::span<PendingRead* const> reads);
/// Evaluates one read. If that throws, it returns false and puts the error in the read.
bool evaluate_alone(Recorder& recorder, PendingRead& read);

/// `for_each_sample`, for the samples from `first` up to `last`.
void record_samples(Recorder& recorder, Index first, Index last,
                    const std::function<void(Index)>& sample);

/// A user's function that records one sample, and pauses where it reads a value.
class WaitingSample final : Waiter {
 public:
  /// Runs `function` in `context` until it first waits or ends.
  WaitingSample(Recorder& recorder, Collector& collector, const RecordingContext& context,
                std::function<void()> function);
  WaitingSample(const WaitingSample&) = delete;
  WaitingSample& operator=(const WaitingSample&) = delete;
  /// Unwinds the function if it is waiting.
  ~WaitingSample() override;

  /// Lets the function go on: its read returns, or throws the error that it has been given.
  void resume();

  bool finished() const { return fiber_.finished(); }
  /// It has no nodes while the sample only waits for the collector.
  PendingRead& pending_read() { return read_; }
  Collector::Standing& standing() { return standing_; }
  /// What the function threw.
  const std::exception_ptr& error() const { return error_; }

 private:
  void run() noexcept;
  void wait(std::span<const NodeId> nodes, Keep keep) override;
  void release() override;

  Recorder& recorder_;
  Collector& collector_;
  RecordingContext context_;
  std::function<void()> function_;
  PendingRead read_;
  std::exception_ptr error_;
  bool unwinding_ = false;
  Collector::Standing standing_ = Collector::Standing::busy;
  // What it has recorded and not released: in earlier turns, and from that node on in this one.
  std::vector<IdRange<NodeId>> held_;
  NodeId first_of_turn_{0};
  Fiber fiber_;
};

}  // namespace copse::detail
