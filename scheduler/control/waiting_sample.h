#pragma once

#include <exception>
#include <functional>
#include <span>
#include <vector>

#include "runtime/tape/recorder.h"
#include "scheduler/control/fiber.h"

namespace copse::detail {

/// Values that someone needs evaluated.
struct Want {
  std::vector<NodeId> nodes;
  Keep keep = Keep::outputs;
  ValueRead read;
  std::exception_ptr error;  ///< Why they could not be.
};

/// Evaluates all the wants as one batch. If that throws, it returns false and has changed nothing.
bool evaluate_together(Tape& tape, std::span<Want* const> wants);
/// Returns whether it could. If not, the want has the error.
bool evaluate_alone(Tape& tape, Want& want);

/// A user's function that records one sample, and pauses where it reads a value.
class WaitingSample final : Waiter {
 public:
  /// Runs `function` in `context` until it first waits or ends.
  WaitingSample(Tape& tape, const RecordingContext& context, std::function<void()> function);
  WaitingSample(const WaitingSample&) = delete;
  WaitingSample& operator=(const WaitingSample&) = delete;
  /// Unwinds the function if it is waiting.
  ~WaitingSample() override;

  /// The function's read returns, or throws the want's error.
  void resume();

  bool finished() const { return fiber_.finished(); }
  Want& want() { return want_; }
  /// What the function threw.
  const std::exception_ptr& error() const { return error_; }

 private:
  void run() noexcept;
  void wait(std::span<const NodeId> nodes, Keep keep) override;

  Tape& tape_;
  RecordingContext context_;
  std::function<void()> function_;
  Want want_;
  std::exception_ptr error_;
  bool unwinding_ = false;
  Fiber fiber_;
};

}  // namespace copse::detail
