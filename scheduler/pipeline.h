#pragma once

// The passes, in their order: from what was recorded to a plan that a device can run.

#include <functional>
#include <optional>

#include "runtime/tape/evaluator.h"
#include "runtime/tape/watcher.h"
#include "scheduler/autodiff/differentiate.h"
#include "scheduler/autodiff/use_capture.h"
#include "scheduler/merged_graph.h"
#include "scheduler/planning/fuse.h"
#include "scheduler/planning/plan_memory.h"

namespace copse::detail {

enum class Pass : std::uint8_t {
  select,
  bucket,
  merge,
  differentiate,
  prune,
  fuse,
  plan_memory,
  link
};

/// When a backward pass adds to the parameters' gradients.
enum class Accumulation : std::uint8_t {
  at_once,
  /// In a plan of its own, for which the round keeps the operands. Those of other graphs follow.
  deferred,
  deferred_last,  ///< Likewise, but none follow, so the gradients are then complete.
};

/// What a round is for.
struct Goal {
  std::span<const NodeId> outputs;
  Keep keep = Keep::everything;
  bool backward = false;  ///< Whether to differentiate the output, of which there is then one.
  const ValueHooks* hooks = nullptr;  ///< Their nodes are kept too, if the round computes them.
  ReadIndices read_indices;           ///< For a backward pass through computed lookups.
  Accumulation accumulation = Accumulation::at_once;
};

/// What the passes make for one round. Its arrays are reused by the next.
struct Round {
  /// The first instruction of the backward pass, or the end of the code if there is none.
  ValueId first_gradient() const { return ValueId(forward_code.instructions); }

  Selection selection;
  Schedule schedule;
  ValueId first_value{0};   ///< The first instruction that this round added.
  Code::Mark forward_code;  ///< The end of what merging added.
  BackwardPass backward;
  std::optional<UseCapture> uses;  ///< For a backward pass.
  std::vector<NodeId> hooked;      ///< The live nodes that have a `ValueHook`.
  std::vector<ValueId> wanted;
  LiveValues live;
  Hazards hazards;
  Plan plan;
};

struct PassScratch {
  BucketScratch bucket;
  MergeScratch merge;
  DifferentiateScratch differentiate;
  FuseScratch fuse;
  MemoryScratch memory;
  LinkScratch link;
};

/// Runs the passes, which add to `graph` and fill in `round`. It calls `after` after each, if there
/// is one. Builds with assertions also verify what each has made.
void plan_round(const Tape& tape, const Goal& goal, const PassOptions& options, MergedGraph& graph,
                Round& round, PassScratch& scratch, const std::function<void(Pass)>& after = {});

/// Replaces the plan of a round that has run by that of the accumulations which it deferred.
void plan_accumulations(const PassOptions& options, const MergedGraph& graph, Round& round,
                        PassScratch& scratch);

/// What a pass has just made, as text.
std::string print_after(Pass pass, const Tape& tape, const MergedGraph& graph, const Round& round);
/// Throws `std::logic_error` if what a pass has just made is faulty.
void verify_after(Pass pass, const Tape& tape, const Goal& goal, const MergedGraph& graph,
                  const Round& round);

}  // namespace copse::detail
