#pragma once

#include <cstdint>
#include <span>

#include "runtime/support/buffer.h"
#include "runtime/tensors/touched_rows.h"

namespace copse::detail {

/// The gradient of a `rows` by `width` parameter, in host memory. It stays sparse for as long as
/// only single rows are touched, so an update of an embedding table costs what the batch used.
class Gradient {
 public:
  Gradient(std::size_t rows, std::size_t width) : rows_(rows), width_(width), touched_(rows) {}

  const TouchedRows& touched() const { return touched_; }
  std::size_t dense_size() const { return rows_ * width_; }
  /// The touched rows, end to end.
  std::span<float> values() const { return {values_.data(), touched_.size() * width_}; }

  /// Makes rows writable through `row`; those new to the gradient are zero. Moves the storage.
  void touch(std::span<const std::uint32_t> rows);
  void touch_all();
  float* row(std::size_t index) const { return values_.data() + touched_.position(index) * width_; }

  /// Writes the gradient into a zeroed dense array.
  void scatter(float* dense) const;
  void clear();
  /// `clear` for a caller that has zeroed `values` itself.
  void clear_zeroed() { touched_.clear(); }

 private:
  std::size_t rows_;
  std::size_t width_;
  TouchedRows touched_;
  Buffer values_;  // Its spare room is kept zero, so a new row needs no clearing.
};

}  // namespace copse::detail
