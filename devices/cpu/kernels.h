#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "devices/update.h"
#include "runtime/ir/op.h"
#include "runtime/tape/recorder.h"

namespace copse::detail {

/// An address for each row, which is how gathers cost no copy.
using RowPointers = const float* const*;

/// An arithmetic op over a few rows. Only `Op::accumulate` reads `out`.
struct RowTask {
  Op op;
  std::size_t rows;
  std::size_t width;  ///< Of the first operand, in floats.
  float* const* out;
  RowPointers a, b, c;  ///< Null for operands that it does not have.
  const std::uint32_t* data;
  Attributes attributes;
};

/// Some consecutive columns of a product's input.
struct InputPart {
  RowPointers rows;
  std::size_t width;
};

/// Columns `first_column` up to `last_column` of `inputs` times a weight, plus `bias`.
struct ProductTask {
  std::size_t rows;
  std::size_t next_rows;  ///< That `inputs` has beyond those, for the next task.
  std::span<const InputPart> inputs;
  std::size_t depth;    ///< The width of all the inputs.
  std::size_t columns;  ///< The width of `out`.
  const float* weight;  ///< `[columns, depth]`, or the other way round if `transposed`.
  bool transposed;
  const float* panels;                    ///< The weight as `pack_rows` lays it out.
  const float* bias;                      ///< May be null.
  std::size_t first_column, last_column;  ///< The first is a multiple of the panel width.
  float* out;
  bool backwards;  ///< Whether to start with the last panel. It changes only what is in cache.
};

/// Adds `upstream` transposed times `inputs` to rows `first_output` up to `last_output` of
/// `gradient`. Each element takes its terms in the order of the rows.
struct OuterTask {
  static constexpr std::size_t kPanels = 8;  ///< Of the inputs, packed at a time.

  std::size_t rows;
  RowPointers upstream;
  std::span<const InputPart> inputs;
  std::size_t columns;  ///< The width of all the inputs, and of `gradient`.
  std::size_t first_output, last_output;
  float* gradient;
  float* scratch;  ///< Aligned room for `kPanels + 1` panels of `rows` rows.
};

/// An optimizer's step on `size` consecutive elements. It leaves the gradient zero.
struct UpdateTask {
  const UpdateRule& rule;
  float gradient_scale;  ///< Clipping, applied before all else.
  std::size_t size;
  float* weight;
  float* gradient;
  float* first_moment;
  float* second_moment;
};

/// The arithmetic of the host, on one thread and on plain addresses. In every implementation an
/// element's bits depend only on the values that it is computed from, not on the task around it.
class Kernels {
 public:
  virtual ~Kernels() = default;

  virtual const char* name() const = 0;
  /// How many columns of a weight `product` wants side by side; 0 if it needs no packed copy.
  virtual std::size_t panel_width() const = 0;

  /// For operands that are held as floats, as are those of all that follows.
  virtual void rows(const RowTask& task) const = 0;
  /// Adds the terms from left to right. No terms give zero.
  virtual void sum(std::span<const float* const> terms, std::span<float> out) const = 0;
  virtual void product(const ProductTask& task) const = 0;
  virtual void outer_product(const OuterTask& task) const = 0;
  virtual double squared_norm(std::span<const float> values) const = 0;
  virtual void update(const UpdateTask& task) const = 0;
};

/// Plain loops, for every dtype and for what the tuned kernels leave out.
void run_plain_rows(const RowTask& task);
/// Likewise for an op of `Form::list`. No terms give zero.
void fold_plain_list(Op op, DType dtype, std::span<const float* const> terms, std::span<float> out);
/// `Op::matmul` of float64.
void run_float64_products(const RowTask& task);

/// Plain loops in double precision: the oracle for tests.
const Kernels& reference_kernels();

/// The tuned kernels for one instruction set, or null if this processor or build lacks it.
const Kernels* avx512_kernels();
const Kernels* avx2_kernels();
/// For the instruction set that the compiler targets anyway: NEON on 64-bit Arm.
const Kernels& baseline_kernels();

}  // namespace copse::detail
