#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "runtime/support/buffer.h"
#include "runtime/tensors/replica.h"

namespace copse::detail {

/// A parameter's elements and their version. The newest ones are on the host or in a `Replica`.
/// Threads that only read may all call `fetch` at once.
class ParameterValues {
 public:
  explicit ParameterValues(std::span<const float> values) : host_(values.size()) {
    std::ranges::copy(values, host_.data());
  }

  std::size_t size() const { return host_.size(); }
  /// It rises with every change of the values, so a copy can tell that it is out of date.
  std::uint64_t version() const { return version_; }

  /// Brings the newest values to the host, and returns them.
  float* fetch() {
    const std::lock_guard lock(mutex_);
    if (newer_) newer_->read_values(host_.span());
    newer_.reset();
    return host_.data();
  }
  /// The host's values, for a caller that has fetched them already.
  float* host() const { return host_.data(); }

  /// Notes that the values have been written: in `replica`, or on the host if that is null.
  void mark_changed(std::shared_ptr<Replica> replica = nullptr) {
    newer_ = std::move(replica);
    ++version_;
  }

 private:
  Buffer host_;
  std::uint64_t version_ = 1;
  std::mutex mutex_;
  std::shared_ptr<Replica> newer_;  // Null while the host has the newest values.
};

}  // namespace copse::detail
