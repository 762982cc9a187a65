#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

namespace copse::detail {

/// Stacks with a guard page each. Mapping one is slow, so they are reused.
class StackPool {
 public:
  explicit StackPool(std::size_t bytes) : bytes_(bytes) {}
  StackPool(const StackPool&) = delete;
  StackPool& operator=(const StackPool&) = delete;
  ~StackPool() { unmap_beyond(0); }

  /// Whether no more should be taken. Each takes two of the 65,530 mappings that Linux gives a
  /// process.
  bool exhausted() const { return mapped_ - free_tops_.size() >= kMostInUse; }
  /// Unmaps the free stacks beyond what a large batch needs.
  void trim() { unmap_beyond(kMostInUse / 8); }

 private:
  friend class Fiber;
  struct Loan;
  static constexpr std::size_t kMostInUse = 4096;

  void unmap_beyond(std::size_t kept);

  std::size_t bytes_;
  std::size_t mapped_ = 0;
  std::size_t mapped_bytes_ = 0;  // Of each, with its guard.
  std::vector<void*> free_tops_;
};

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
