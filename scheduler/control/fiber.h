#pragma once

#include <functional>
#include <memory>

#include "scheduler/control/stack_pool.h"

namespace copse::detail {

/// A function on a stack of its own, which can pause. It stays on one thread.
class Fiber {
 public:
  /// `function` must not throw. It starts with the first `resume`.
  Fiber(StackPool& stacks, std::function<void()> function);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  /// The function must have returned.
  ~Fiber();

  /// Runs the function until it pauses or returns.
  void resume();
  /// From within the function: goes back to whoever resumed it.
  void pause();
  bool finished() const;
  /// Whether the caller is on its stack.
  bool is_current() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace copse::detail
