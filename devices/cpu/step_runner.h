#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "devices/cpu/kernels.h"
#include "devices/device.h"
#include "runtime/ir/views.h"
#include "runtime/support/buffer.h"

namespace copse::detail::cpu {

/// The addresses that belong to one instruction.
struct Location {
  float* base = nullptr;  ///< Of its value, unless that is in scratch.
  std::size_t stride = 0;
  bool in_scratch = false;
  bool backwards = false;          ///< Whether its product starts with the last panel.
  std::size_t scratch_offset = 0;  ///< See `Placement::offset`.
  ParameterState* parameter = nullptr;
  const float* panels = nullptr;  ///< Its packed weight.
};

/// What one thread needs while it runs a tile.
struct ThreadScratch {
  Buffer floats;
  std::vector<const float*> pointers;
  std::vector<InputPart> parts;
};

/// Turns the steps of one plan into kernel calls.
class StepRunner {
 public:
  StepRunner(const Kernels& kernels, const Code& code, const Plan& plan,
             const IdVector<ValueId, Location>& locations)
      : kernels_(kernels), code_(code), plan_(plan), locations_(locations) {}

  std::size_t tile_count(StepId id, std::size_t threads) const;
  /// The most scratch that one of a step's tiles takes, if it has so many.
  std::size_t scratch_floats(StepId id, std::size_t tiles) const;
  void run(StepId id, Tile tile, ThreadScratch& scratch) const;

 private:
  struct Range {
    std::size_t first, last;
    std::size_t size() const { return last - first; }
  };
  /// The rows that a program is working on. Scratch holds `capacity` rows of each of its values.
  struct Block {
    Range rows;
    float* scratch = nullptr;
    std::size_t capacity = 0;
  };

  /// A tile's part of `size` things, cut at multiples of `unit`.
  static Range share(std::size_t size, std::size_t unit, Tile tile);

  std::size_t panel_floats(ValueId outer_product) const;
  std::size_t totals_floats(ValueId id) const;

  void run_product(ValueId id, Tile tile, ThreadScratch& scratch) const;
  void run_outer_product(ValueId id, Tile tile, ThreadScratch& scratch) const;
  void add_outer_products(ValueId id, Range rows, Range outputs, float* sums,
                          ThreadScratch& scratch) const;
  void run_custom(ValueId id, Tile tile, ThreadScratch& scratch) const;
  void run_program(const Step& step, Tile tile, ThreadScratch& scratch) const;
  void run_instruction(ValueId id, const Block& block, ThreadScratch& scratch) const;
  void run_indexing(ValueId id, const Block& block, bool adds) const;
  void run_list(ValueId id, const Block& block, ThreadScratch& scratch) const;
  /// Calls `kernel(kernels for its dtype, task)` with the instruction's rows.
  template <class Kernel>
  void run_arithmetic(ValueId id, const Block& block, const Kernel& kernel) const;
  void run_accumulate(ValueId id, const Block& block) const;
  /// Calls `visit(row, its result)` for each row of the block.
  template <class Visit>
  void for_rows(ValueId id, const Block& block, const Visit& visit) const;

  float* address(Ref ref, const Block& block) const;
  bool contiguous(const Operand& operand) const;
  /// Writes the address that each row of the block reads.
  template <class Float>
  void resolve(const Operand& operand, const Block& block, Float** pointers) const;
  std::span<const InputPart> resolve_parts(std::span<const Operand> operands, Range rows,
                                           ThreadScratch& scratch) const;

  const Kernels& kernels_;
  const Code& code_;
  const Plan& plan_;
  const IdVector<ValueId, Location>& locations_;
};

}  // namespace copse::detail::cpu
