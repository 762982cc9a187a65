#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/ir/code.h"

namespace copse::detail {

using StepId = std::uint32_t;

/// The least work that repays handing it to another thread: a few microseconds.
constexpr std::uint64_t kLeastTileWork = 500'000;

enum class Storage : std::uint8_t {
  none,       ///< The instruction adds to a parameter's gradient and yields nothing.
  scratch,    ///< Exists one tile of rows at a time, inside its step.
  temporary,  ///< Lasts until its last reader in this plan has run.
  kept,       ///< Lasts until the graph is cleared.
};

/// An instruction of a plan, and where its value goes.
struct Placement {
  ValueId value;
  Storage storage = Storage::none;
  /// In floats from the start of the plan's memory of that kind; for scratch, floats per row.
  std::size_t offset = 0;
};

/// One kernel launch: products that share their input, or a program of other instructions that is
/// run over each tile of rows in turn.
struct Step {
  std::uint32_t first_placement = 0, placement_count = 0;
  std::uint32_t first_successor = 0, successor_count = 0;
  std::uint32_t predecessor_count = 0;
  std::uint32_t rows = 0;
  std::size_t scratch_width = 0;  ///< Floats per row.
  std::uint64_t flops = 0;        ///< Of its products.
  std::uint64_t work = 0;         ///< Its estimated cost, in the time of one of those flops.
};

/// The steps of one evaluation in topological order. A step may start as soon as its predecessors
/// have finished: every hazard, on reused memory and on gradients too, is an edge.
struct Plan {
  std::vector<Step> steps;
  std::vector<Placement> placements;
  std::vector<StepId> successors;
  std::size_t kept_floats = 0;
  std::size_t temporary_floats = 0;
  std::uint64_t work = 0;           ///< Of all steps.
  std::uint64_t critical_path = 0;  ///< The work on the longest path, with a core for every tile.

  std::span<const Placement> placements_of(const Step& step) const {
    return {placements.data() + step.first_placement, step.placement_count};
  }
  std::span<const StepId> successors_of(const Step& step) const {
    return {successors.data() + step.first_successor, step.successor_count};
  }
  /// A step's first instruction.
  ValueId leader(const Step& step) const { return placements[step.first_placement].value; }
};

}  // namespace copse::detail
