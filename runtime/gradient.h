#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/buffer.h"

namespace copse::detail {

/// The gradient of a `rows` by `width` parameter. It stays sparse for as long as only single rows
/// are touched, so an update of an embedding table costs what the batch used.
class Gradient {
 public:
  Gradient(std::size_t rows, std::size_t width) : rows_(rows), width_(width) {}

  bool empty() const { return !dense_ && touched_.empty(); }
  bool dense() const { return dense_; }
  /// The rows that a sparse gradient holds, in the order of `values`.
  std::span<const std::uint32_t> touched_rows() const { return touched_; }
  /// Every element that is held.
  std::span<float> values() const {
    return {values_.data(), (dense_ ? rows_ : touched_.size()) * width_};
  }

  /// Makes rows writable through `row`; those new to the gradient are zero. Moves the storage.
  void touch(std::span<const std::uint32_t> rows);
  void touch_all();
  float* row(std::size_t index) const {
    return values_.data() + (dense_ ? index : slots_[index]) * width_;
  }

  /// Writes the gradient into a zeroed dense array.
  void scatter(float* dense) const;
  void clear();
  /// `clear` for a caller that has zeroed `values` itself.
  void clear_zeroed();

 private:
  static constexpr std::uint32_t kUntouched = UINT32_MAX;
  void forget_rows();

  std::size_t rows_;
  std::size_t width_;
  bool dense_ = false;
  Buffer values_;  // Zero beyond what is held.
  std::vector<std::uint32_t> touched_;
  std::vector<std::uint32_t> slots_;
};

}  // namespace copse::detail
