#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "devices/cpu/kernels.h"
#include "runtime/ir/plan.h"
#include "runtime/support/buffer.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail {

/// The host's addresses for one instruction.
struct Binding {
  float* base = nullptr;  ///< Of its value, unless that is in scratch.
  std::size_t stride = 0;
  bool in_scratch = false;
  std::size_t scratch_offset = 0;  ///< In floats per row.
  ParameterState* parameter = nullptr;
  const float* panels = nullptr;
  bool backwards = false;           ///< Whether its product starts with the last panel.
  bool completes_gradient = false;  ///< Whether it is the plan's last to add to its parameter's.
};

/// What one thread needs while it runs a tile.
struct alignas(kCacheLine) ThreadScratch {
  Buffer floats;
  std::vector<const float*> pointers;
  std::vector<InputPart> parts;
};

/// One of the `count` parts into which a step is cut.
struct Tile {
  std::size_t index = 0;
  std::size_t count = 1;
};

/// Turns steps into kernel calls. The tiles of a step write disjoint memory, so they may run at
/// once, and the result does not depend on how many there are.
class StepRunner {
 public:
  StepRunner(const Kernels& kernels, const Code& code, const Plan& plan,
             std::span<const Binding> bindings)
      : kernels_(kernels), code_(code), plan_(plan), bindings_(bindings) {}

  /// How many tiles are worth making when `threads` threads could take them.
  std::size_t tile_count(const Step& step, std::size_t threads) const;
  void run(const Step& step, Tile tile, ThreadScratch& scratch) const;
  /// Call it once all of a step's tiles have run.
  void finish(const Step& step) const;

 private:
  struct Range {
    std::size_t first, last;
    std::size_t size() const { return last - first; }
  };
  /// The rows that are in scratch at the moment.
  struct Block {
    Range rows;
    float* scratch = nullptr;
    std::size_t capacity = 0;
  };

  static Range share(std::size_t size, std::size_t unit, Tile tile);

  void run_product(ValueId id, Tile tile, ThreadScratch& scratch) const;
  void run_outer_product(ValueId id, Tile tile, ThreadScratch& scratch) const;
  void run_custom(ValueId id, Tile tile, ThreadScratch& scratch) const;
  void run_program(const Step& step, Tile tile, ThreadScratch& scratch) const;
  void run_instruction(ValueId id, const Block& block, ThreadScratch& scratch) const;
  void run_arithmetic(ValueId id, const Block& block) const;

  float* address(Ref ref, const Block& block) const;
  bool contiguous(const Operand& operand) const;
  template <class Float>
  void resolve(const Operand& operand, const Block& block, Float** pointers) const;
  std::span<const InputPart> resolve_parts(std::span<const Operand> operands, Range rows,
                                           ThreadScratch& scratch) const;

  const Kernels& kernels_;
  const Code& code_;
  const Plan& plan_;
  std::span<const Binding> bindings_;
};

}  // namespace copse::detail
