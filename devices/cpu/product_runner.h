#pragma once

#include <span>

#include "devices/cpu/addresses.h"

namespace copse::detail::cpu {

/// As many rows as a product by a weight takes at a time. They stay in the second-level cache
/// beside the weight.
struct Strip {
  static constexpr std::size_t kMostRows = 96;

  Range rows;
  std::size_t next_rows;  ///< How many follow in the same tile, up to `kMostRows`.
  bool is_odd;            ///< Every other strip sweeps the weight backwards.
};

/// Cuts rows into strips of about equal size, and calls `visit` with each.
template <class Visit>
void for_strips(Range rows, const Visit& visit) {
  const std::size_t count = divide_up(rows.size(), Strip::kMostRows);
  for (std::size_t i = 0; i < count; ++i) {
    const Range part = Range::share(rows.size(), kWholeTileRows, {i, count});
    visit(Strip{{rows.first + part.first, rows.first + part.last},
                std::min(Strip::kMostRows, rows.size() - part.last),
                i % 2 == 1});
  }
}

/// Runs the instructions of `Form::product`.
class ProductRunner {
 public:
  ProductRunner(const Kernels& kernels, const ProductKernels& products, const Code& code,
                const Addresses& addresses)
      : kernels_(kernels), products_(products), code_(code), addresses_(addresses) {}

  /// The most scratch that one of an instruction's tiles takes, if it has so many.
  std::size_t scratch_floats(ValueId id, std::size_t tiles) const;
  /// Into how many a product by a weight can be cut, by its rows or by its columns.
  std::size_t most_tiles(const Instruction& linear) const;

  void run_linear(ValueId id, Tile tile, ThreadScratch& scratch) const;
  /// Part of the same. Its inputs and its result may be in `strips`.
  void run_strip(ValueId id, const Strip& strip, const Window& strips, Range columns,
                 ThreadScratch& scratch) const;
  void run_outer_product(ValueId id, Tile tile, ThreadScratch& scratch) const;
  void run_matmul(ValueId id, Tile tile, ThreadScratch& scratch) const;

 private:
  std::size_t strip_floats(ValueId linear) const;
  std::size_t panel_floats(ValueId outer_product) const;
  std::size_t transpose_floats(ValueId matmul) const;
  void add_outer_products(ValueId id, Range rows, Range outputs, float* sums,
                          ThreadScratch& scratch) const;
  std::span<const InputPart> list_parts(std::span<const Operand> operands, const Block& block,
                                        ThreadScratch& scratch) const;

  const Kernels& kernels_;
  const ProductKernels& products_;
  const Code& code_;
  const Addresses addresses_;
};

}  // namespace copse::detail::cpu
