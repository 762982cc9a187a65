#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/ir/code.h"

namespace copse::detail {

/// Where a value lives, which follows from how long it is needed.
enum class Storage : std::uint8_t {
  none,       ///< The instruction adds to a parameter's gradient and yields nothing.
  scratch,    ///< Exists for a few rows at a time, inside its step.
  strip,      ///< Likewise for more rows, since a product in that step writes it or comes between.
  temporary,  ///< Lasts until its last reader in this plan has run.
  kept,       ///< Lasts until the graph is cleared.
};

constexpr bool is_within_step(Storage storage) {
  return storage == Storage::scratch || storage == Storage::strip;
}

/// An instruction of a plan, and where its value goes.
struct Placement {
  ValueId value;
  Storage storage = Storage::none;
  /// In floats, from the start of the plan's memory of that kind. For scratch and strips, from the
  /// start of one row's share.
  std::size_t offset = 0;
};

enum class StepKind : std::uint8_t {
  /// Instructions that all run on a few rows before the next few. They are cheap ones and, under
  /// `Fusion::with_products`, products by weights.
  program,
  linear,         ///< Products by weights, all of the same input.
  outer_product,  ///< One `Op::accumulate_outer`.
  matmul,         ///< One `Op::matmul`.
  custom,         ///< One call of a user's function.
};

/// The kind of step that an op runs in alone.
constexpr StepKind step_kind(Op op) {
  using enum KernelKind;
  switch (kernel_kind(op)) {
    case linear:
      return StepKind::linear;
    case outer_product:
      return StepKind::outer_product;
    case matmul:
      return StepKind::matmul;
    case custom:
      return StepKind::custom;
    case none:
    case copy:
    case fill:
    case dropout_mask:
    case convert:
    case where:
    case map:
    case list_sum:
    case list_max:
    case take_strided:
    case add_strided:
    case gather:
    case scatter:
    case expand:
    case runs:
    case cell:
    case accumulate:
      break;
  }
  return StepKind::program;
}

/// One launch: instructions with the same number of rows, which run together.
struct Step {
  StepKind kind;
  std::uint32_t rows = 0;
  std::uint32_t first_placement = 0, placement_count = 0;
  std::uint32_t first_successor = 0, successor_count = 0;
  std::uint32_t predecessor_count = 0;
  std::size_t scratch_width = 0, strip_width = 0;  ///< Floats per row.
  std::uint64_t flops = 0;                         ///< Of its products.
  std::uint64_t work = 0;                          ///< Its estimated time. See cost.h.

  /// Whether threads can share it even if it has one row, each taking a part of the weight.
  bool splits_weight() const { return kind == StepKind::linear || kind == StepKind::outer_product; }
};

/// The steps of one round, in topological order. A step may start as soon as its predecessors have
/// finished: every hazard, on reused memory and on gradients too, is an edge.
struct Plan {
  IdVector<StepId, Step> steps;
  std::vector<Placement> placements;
  std::vector<StepId> successors;
  std::size_t kept_floats = 0;
  std::size_t temporary_floats = 0;
  std::uint64_t work = 0;           ///< Of all steps.
  std::uint64_t critical_path = 0;  ///< The work on the longest path, given any number of cores.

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
