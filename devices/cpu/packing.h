#pragma once

#include <cstddef>
#include <list>
#include <mutex>

#include "runtime/support/buffer.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail::cpu {

/// A matrix laid out for the product kernel. The columns of the product's result are cut into
/// panels of `panel_width`, the last one padded with zeros, and each panel holds all of its k in
/// turn. The kernel then reads memory strictly in order.
class PackedMatrix {
 public:
  /// The matrix is `[rows, width]`. Its rows are the result's columns, unless it is `transposed`.
  PackedMatrix(std::size_t rows, std::size_t width, std::size_t panel_width, bool transposed);

  /// Copies rows `first` up to `last` of `matrix` into their places.
  void pack(const float* matrix, std::size_t first, std::size_t last);

  bool has_layout(std::size_t panel_width, bool transposed) const {
    return panel_width == panel_width_ && transposed == transposed_;
  }
  std::span<const float> panels() const { return panels_.span(); }

 private:
  std::size_t rows_, width_, panel_width_;
  bool transposed_;
  Buffer panels_;
};

/// The packed copies of one weight. They are attached to the parameter, so all executors share them
/// and they are freed with it.
class PackedWeights {
 public:
  static PackedWeights& of(ParameterState& weight) {
    return weight.attachments.get<PackedWeights>(weight);
  }
  explicit PackedWeights(const ParameterState& weight) : weight_(weight) {}

  /// Packs the host's values on first use, and after they have changed. Threads may call it at
  /// once.
  const float* panels(std::size_t panel_width, bool transposed);

  // An optimizer keeps the copies up to date as it goes, while each row is still in cache.

  /// Packs rows that have just been written. Threads may do so for different rows at once.
  void repack_rows(std::size_t first, std::size_t last);
  /// Says that all rows written since `version` have been repacked.
  void repacked_since(std::uint64_t version);

 private:
  struct Copy {
    PackedMatrix matrix;
    std::uint64_t version = 0;  ///< Of the values that it holds.
  };

  const ParameterState& weight_;
  std::mutex mutex_;
  std::list<Copy> copies_;
};

}  // namespace copse::detail::cpu
