#pragma once

#include <memory>
#include <mutex>

#include "runtime/tensors/replica.h"

namespace copse::detail {

/// A parameter's gradient, which is either on the host or in one `Replica`.
class ParameterGradient {
 public:
  ParameterGradient(std::size_t rows, std::size_t width) : host_(rows, width) {}

  /// Whether anything has been added since it was last cleared.
  bool exists() const {
    const std::lock_guard lock(mutex_);
    return holder_ || !host_.touched().empty();
  }

  /// How many elements it has. Only the host tracks its rows here, so any other has all.
  std::size_t size() const { return holder_ ? host_.dense_size() : host_.values().size(); }

  /// Brings the gradient to the host, and returns it.
  Gradient& fetch() {
    const std::lock_guard lock(mutex_);
    if (holder_) holder_->hand_over_gradient(host_);
    holder_.reset();
    return host_;
  }
  /// The host's gradient, for a caller that has fetched it already.
  Gradient& host() { return host_; }
  const Gradient& host() const { return host_; }

  /// Null while the host has the gradient.
  const Replica* holder() const { return holder_.get(); }
  /// Whoever had the gradient before must have been left empty.
  void set_holder(std::shared_ptr<Replica> replica) { holder_ = std::move(replica); }

  void clear() {
    if (holder_) holder_->clear_gradient();
    holder_.reset();
    host_.clear();
  }

 private:
  Gradient host_;
  mutable std::mutex mutex_;  // Threads that only read may fetch at once.
  std::shared_ptr<Replica> holder_;
};

}  // namespace copse::detail
