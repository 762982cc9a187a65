#pragma once

#include <cstddef>
#include <list>
#include <mutex>

#include "devices/cpu/product_kernels.h"
#include "runtime/support/buffer.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail::cpu {

/// A matrix as some product kernels want it. See `PackTask`.
class PackedMatrix {
 public:
  /// The matrix is `[rows, width]`. Its rows are the result's columns, unless it is `transposed`.
  PackedMatrix(const ProductKernels& kernels, std::size_t rows, std::size_t width, bool transposed)
      : kernels_(&kernels),
        rows_(rows),
        width_(width),
        transposed_(transposed),
        panels_(Buffer::zeros(transposed ? kernels.packed_size(width, rows)
                                         : kernels.packed_size(rows, width))) {}

  /// Copies rows `first` up to `last` of `matrix` into their places.
  void pack(const float* matrix, std::size_t first, std::size_t last) {
    kernels_->pack({matrix, rows_, width_, transposed_, first, last, panels_.data()});
  }

  bool is_for(const ProductKernels& kernels, bool transposed) const {
    return &kernels == kernels_ && transposed == transposed_;
  }
  std::span<const float> panels() const { return panels_.span(); }

 private:
  const ProductKernels* kernels_;
  std::size_t rows_, width_;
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
  const float* panels(const ProductKernels& kernels, bool transposed);

  // An optimizer keeps the copies up to date as it goes, while each row is still in cache.

  /// Packs rows that have just been written. Threads may do so at once, for
  /// ranges that are cut at multiples of `kWholePanels`.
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
