#pragma once

// The kernels for products by a weight. They are apart from the others since there are several for
// one instruction set: for each precision, and for each kind of bfloat16 instructions.

#include <cstddef>
#include <span>

namespace copse::detail::cpu {

/// Work that is cut at multiples of this many rows leaves no partial register tiles in the middle.
constexpr std::size_t kWholeTileRows = 8;
/// Every panel width divides this.
constexpr std::size_t kWholePanels = 48;
/// Of a `ProductTask` or an `OuterTask`. Its inputs then fit the second-level cache.
constexpr std::size_t kMostProductRows = 192;

/// An address for each row, which is how gathers cost no copy.
using RowPointers = const float* const*;

/// Some consecutive columns of a product's input.
struct InputPart {
  RowPointers rows;
  std::size_t width;
};

/// Copies rows `first` up to `last` of a weight into their places in its packed copy. The columns
/// of the product's result are cut into panels, and each panel holds all of its k in turn, so that
/// a kernel reads memory strictly in order. What pads the panels must be zero already.
///
/// Two rows may share a word there. So a range with an odd end also reads the row beyond that end.
struct PackTask {
  const float* weight;
  std::size_t rows, width;
  bool transposed;  ///< If not, the weight's rows are the result's columns.
  std::size_t first, last;
  float* panels;
};

/// Columns `first_column` up to `last_column` of `inputs` times a weight, plus `bias`.
struct ProductTask {
  std::size_t rows;
  std::size_t next_rows;  ///< How many more `inputs` has, which are prefetched for the next task.
  std::span<const InputPart> inputs;
  std::size_t depth;    ///< The width of all the inputs.
  std::size_t columns;  ///< The width of `out`.
  const float* weight;  ///< `[columns, depth]`, or the other way round if `transposed`.
  bool transposed;
  const float* panels;                    ///< The weight's packed copy.
  const float* bias;                      ///< May be null.
  std::size_t first_column, last_column;  ///< The first is a multiple of the panel width.
  float* out;
  bool backwards;  ///< Whether to start with the last panel. It changes only what is in cache.
  float* scratch;  ///< Aligned room for `product_scratch` floats.
};

/// Adds `upstream` transposed times `inputs` to rows `first_output` up to `last_output` of
/// `gradient`. Each element gets one term: the sum over the rows, in their order.
struct OuterTask {
  std::size_t rows;
  RowPointers upstream;
  std::span<const InputPart> inputs;
  std::size_t columns;  ///< The width of all the inputs, and of `gradient`.
  std::size_t first_output, last_output;
  float* gradient;
  float* scratch;  ///< Aligned room for `outer_scratch` floats.
};

/// In every implementation an element's bits depend only on the values that it is computed from,
/// not on the task around it.
class ProductKernels {
 public:
  virtual ~ProductKernels() = default;

  /// The precision and the instructions, such as "bfloat16 on AMX".
  virtual const char* name() const = 0;
  /// How many columns of a result are side by side in a packed weight.
  virtual std::size_t panel_width() const = 0;

  // Sizes in floats.
  virtual std::size_t packed_size(std::size_t columns, std::size_t depth) const = 0;
  virtual std::size_t product_scratch(std::size_t rows, std::size_t depth) const = 0;
  virtual std::size_t outer_scratch(std::size_t rows, std::size_t columns) const = 0;

  virtual void pack(const PackTask& task) const = 0;
  virtual void product(const ProductTask& task) const = 0;
  virtual void outer_product(const OuterTask& task) const = 0;
};

// The kernels for bfloat16 instructions, or null if this processor or build lacks those.

const ProductKernels* avx512_bf16_products();
/// It asks the system to let the process use AMX, and is also null if that is refused.
const ProductKernels* amx_products();

// The same two on software models of their instructions. They are slow, and for tests.

const ProductKernels& modelled_avx512_bf16_products();
const ProductKernels& modelled_amx_products();

}  // namespace copse::detail::cpu
