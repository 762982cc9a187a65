#include "devices/cpu/step_runner.h"

#include <algorithm>
#include <utility>

#include "runtime/ir/cost.h"
#include "runtime/ir/custom_kernel.h"

namespace copse::detail::cpu {

// A thread gets several tiles where that costs little, so that one which starts late or runs slowly
// can leave some to the others.
std::size_t StepRunner::tile_count(StepId id, std::size_t threads) const {
  constexpr std::size_t kTilesPerThread = 4;
  constexpr std::size_t kRowsToRepayWeights = 48, kOutputsToRepayPacking = 128;
  const Step& step = plan_.steps[id];
  const Instruction& leader = code_[plan_.leader(step)];
  // How many tiles it can have, and how many add next to no work.
  std::size_t possible = step.rows, cheap = step.rows;
  if (step.kind == StepKind::outer_product) {
    // Each tile packs all the inputs, for its own rows of the gradient.
    const std::size_t outputs = leader.attributes.dims.product().n;
    possible = divide_up(outputs, kWholeTileRows);
    cheap = outputs / kOutputsToRepayPacking;
  } else if (step.kind == StepKind::linear) {
    possible = cheap = products_.most_tiles(leader);
  } else if (step.kind == StepKind::custom) {
    cheap = threads;  // What a call of a user's function costs is unknown.
  } else if (step.kind == StepKind::program && step.flops > 0) {
    // Each tile reads all the weights, for its own rows.
    possible = divide_up(step.rows, kWholeTileRows);
    cheap = step.rows / kRowsToRepayWeights;
  }
  const std::size_t count =
      std::min({std::clamp(cheap, threads, kTilesPerThread * threads), possible,
                static_cast<std::size_t>(step.work / kLeastTileWork), WorkBoard::kMostTiles});
  return count > threads ? count - count % threads : std::max<std::size_t>(count, 1);
}

std::size_t StepRunner::scratch_floats(StepId id, std::size_t tiles) const {
  const Step& step = plan_.steps[id];
  if (step.kind == StepKind::program) return programs_.scratch_floats(step);
  return products_.scratch_floats(plan_.leader(step), tiles);
}

void StepRunner::run(StepId id, Tile tile, ThreadScratch& scratch) const {
  const Step& step = plan_.steps[id];
  switch (step.kind) {
    case StepKind::program:
      return programs_.run(step, tile, scratch);
    case StepKind::matmul:
      return products_.run_matmul(plan_.leader(step), tile, scratch);
    case StepKind::linear:
      for (const Placement& each : plan_.placements_of(step)) {
        products_.run_linear(each.value, tile, scratch);
      }
      return;
    case StepKind::outer_product:
      return products_.run_outer_product(plan_.leader(step), tile, scratch);
    case StepKind::custom:
      return run_custom(plan_.leader(step), tile, scratch);
  }
}

void StepRunner::run_custom(ValueId id, Tile tile, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const Block block{Range::share(instruction.rows, 1, tile)};
  const std::size_t rows = block.rows.size();
  scratch.pointers.resize((instruction.operand_count + 1) * rows);
  const float** next = scratch.pointers.data();
  for (const Operand& operand : code_.operands(id)) {
    addresses_.list(operand, block, std::exchange(next, next + rows));
  }
  addresses_.list(code_.whole(id), block, next);
  std::fill_n(addresses_.of(code_.whole(id), block), rows * instruction.width, 0.0F);
  instruction.attributes.custom->run(code_, id, block.rows.first, scratch.pointers);
}

}  // namespace copse::detail::cpu
