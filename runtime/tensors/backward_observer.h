#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

namespace copse::detail {

struct ParameterState;

/// The ways in which a recorded node can use a weight.
enum class UseKind : std::uint8_t {
  product,     ///< The weight times a vector.
  transposed,  ///< A vector times the weight.
  lookup,      ///< One row of the weight.
};

/// Uses of one weight that ran as one instruction, on the way to a loss.
struct Uses {
  UseKind kind;
  const ParameterState* bias = nullptr;  ///< The trainable bias that each of them added, if any.
  /// For each use, the gradient of its result, followed by its input unless it is a lookup.
  std::vector<float> vectors;
  std::vector<std::uint32_t> table_rows;  ///< For each lookup, the row that it read.
  std::vector<std::uint32_t> samples;     ///< For each use, the sample that recorded it.
};

/// What one backward pass put into a weight's gradient: a use for each recorded node.
struct UseReport {
  std::vector<Uses> uses;
  /// Whether some of the gradient came neither from a use of it nor from being a use's bias.
  bool used_otherwise = false;
  /// Whether the graph told its samples apart, with `Graph::begin_sample`.
  bool has_samples = false;
};

/// Follows what backward passes do to one parameter. This is how a second-order method gets each
/// use's input and error, and how a gradient can be sent off while the pass is still running.
class BackwardObserver {
 public:
  /// Whether `on_uses` is to be called. That has a price: the parameter's identical uses stay
  /// separate rows, and their vectors are copied out. The answer must not change.
  virtual bool wants_uses() const { return false; }
  /// Called after each backward pass of a graph that uses the parameter.
  virtual void on_uses(const UseReport& /*report*/) {}
  /// Called on any thread, as soon as a pass has added its last term to the gradient. A device that
  /// only queues its work never calls it.
  virtual void on_gradient_ready() {}
  /// Called when the gradient is zeroed, or is about to be used up by an optimizer's step.
  virtual void on_gradient_reset() {}

 protected:
  ~BackwardObserver() = default;
};

/// The observers of one parameter. It is thread-safe, and does not own them.
class BackwardObservers {
 public:
  void add(BackwardObserver& observer) {
    const std::lock_guard lock(mutex_);
    observers_.push_back(&observer);
    wanting_uses_ += observer.wants_uses() ? 1 : 0;
  }
  void remove(BackwardObserver& observer) {
    const std::lock_guard lock(mutex_);
    std::erase(observers_, &observer);
    wanting_uses_ -= observer.wants_uses() ? 1 : 0;
  }

  bool want_uses() const { return wanting_uses_.load(std::memory_order_relaxed) > 0; }

  /// Calls one member of each observer, as in `notify(&BackwardObserver::on_gradient_ready)`.
  void notify(auto event, const auto&... arguments) {
    const std::lock_guard lock(mutex_);
    for (BackwardObserver* observer : observers_) (observer->*event)(arguments...);
  }

 private:
  std::mutex mutex_;
  std::vector<BackwardObserver*> observers_;
  std::atomic<int> wanting_uses_ = 0;
};

}  // namespace copse::detail
