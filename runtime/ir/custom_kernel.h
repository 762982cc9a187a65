#pragma once

#include <cstddef>
#include <span>

#include "runtime/ir/code.h"

namespace copse::detail {

/// The user's code behind `Op::custom` and `Op::custom_gradient`, for one combination of types.
/// Devices call it through this interface, and so need not know the public `CustomOp`.
class CustomKernel {
 public:
  virtual ~CustomKernel() = default;

  virtual bool has_gradient() const = 0;
  virtual DType input_dtype(std::size_t input) const = 0;
  /// Computes some rows of instruction `id`, from `first_row` on, in host memory. `addresses` has
  /// one address per row for each operand in turn, and then for the result, which is zero.
  virtual void run(const Code& code, ValueId id, std::size_t first_row,
                   std::span<const float* const> addresses) const = 0;
};

}  // namespace copse::detail
