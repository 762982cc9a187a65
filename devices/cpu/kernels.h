#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <copse/device.h>

#include "devices/cpu/product_kernels.h"
#include "devices/update.h"
#include "runtime/ir/attributes.h"

namespace copse::detail::cpu {

/// The operands and the result of an instruction, for a few rows. `out` may be the same as `a`.
struct RowTask {
  const std::uint32_t* data_of(std::size_t row) const { return data + row * data_step; }

  std::size_t rows;
  std::size_t width;  ///< Of the first operand, in floats.
  float* const* out;
  RowPointers a, b, c;        ///< Null for operands that it does not have.
  const std::uint32_t* data;  ///< The rows' data, or null.
  std::size_t data_step;      ///< 0 if they share it.
  RunDims dims;
  DType dtype = DType::float32, operand_dtype = DType::float32;
};

/// Some rows of a list op.
struct ListTask {
  std::span<const float* const> terms_of(std::size_t row) const {
    return {terms + (row == 0 ? 0 : ends[row - 1]), terms + ends[row]};
  }

  std::size_t rows;
  std::size_t width;
  float* const* out;
  RowPointers terms;          ///< Those of one row after those of another.
  const std::uint32_t* ends;  ///< Where each row's terms end.
  DType dtype;
};

/// One row of an `Op::matmul`.
struct MatmulTask {
  const float *a, *b;
  float* out;
  ProductDims dims;
  ProductOrders orders;
  DType dtype;
  float* scratch;  ///< If `b` is transposed, room for as many of its columns as a panel has.
};

/// An optimizer's step on `size` consecutive elements. It leaves the gradient zero.
struct UpdateTask {
  const UpdateRule& rule;
  float gradient_scale;  ///< The factor for clipping, which is applied first.
  std::size_t size;
  float* weight;
  float* gradient;
  float* first_moment;
  float* second_moment;
};

/// The arithmetic of the CPU, on one thread and on plain addresses. In every implementation an
/// element's bits depend only on the values that it is computed from, not on the task around it.
class Kernels {
 public:
  virtual ~Kernels() = default;

  virtual const char* name() const = 0;
  /// Its products by a weight. For bfloat16 they need no special instructions.
  virtual const ProductKernels& products(Precision precision) const = 0;

  // See `KernelKind`. The tuned sets take only elements that are held as floats, and the reference
  // takes any dtype.
  virtual void copy(const RowTask& task) const = 0;
  virtual void expand(const RowTask& task) const = 0;
  virtual void convert(const RowTask& task) const = 0;
  /// If the task has data, that is the function's second operand.
  virtual void map(ElementFunction function, const RowTask& task) const = 0;
  virtual void where(const RowTask& task) const = 0;
  virtual void runs(RunFunction function, const RowTask& task) const = 0;
  /// Combines terms from left to right, but a sum of over `kLongestChain` in blocks. No terms give
  /// zero.
  virtual void list(ElementFunction combine, const ListTask& task) const = 0;
  virtual void matmul(const MatmulTask& task) const = 0;

  virtual void dropout_mask(const std::uint32_t* data, std::span<float> out) const = 0;
  virtual double squared_norm(std::span<const float> values) const = 0;
  virtual void update(const UpdateTask& task) const = 0;
};

/// Plain loops in double precision, for float64 and int64 and for testing the others against.
const Kernels& reference_kernels();

/// The tuned kernels for one instruction set, or null if this processor or build lacks it.
const Kernels* avx512_kernels();
const Kernels* avx2_kernels();
/// For the instruction set that the compiler targets anyway: NEON on 64-bit Arm.
const Kernels& baseline_kernels();

}  // namespace copse::detail::cpu
