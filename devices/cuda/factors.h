#pragma once

#include <cstddef>

#include <copse/device.h>
#include <copse/dtype.h>

#include "runtime/support/buffer.h"

namespace copse::detail::cuda {

/// How a matrix is held when it has been packed as the factor of a product by a weight.
struct Factors {
  bool are_rounded() const { return precision == Precision::bfloat16; }
  DType dtype() const { return are_rounded() ? DType::bfloat16 : DType::float32; }
  std::size_t element_bytes() const { return are_rounded() ? 2 : 4; }

  /// How many elements a row takes. cuBLAS's best kernels read 16 bytes at a time.
  std::size_t stride(std::size_t width) const { return round_up(width, 16 / element_bytes()); }
  std::size_t floats_per_row(std::size_t width) const {
    return stride(width) * element_bytes() / sizeof(float);
  }

  Precision precision = Precision::float32;
};

}  // namespace copse::detail::cuda
