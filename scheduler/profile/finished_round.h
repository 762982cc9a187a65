#pragma once

#include "runtime/tape/recording_context.h"
#include "scheduler/pipeline.h"

namespace copse::detail {

/// A round that has just run, for the profiler to look at.
struct FinishedRound {
  const Tape& tape;
  const MergedGraph& graph;
  const Round& passes;     ///< What the passes made for it.
  const ValueRead& cause;  ///< The user's call that asked for it.
  const Buckets& buckets = graph.buckets;
  const Code& code = graph.code;
  const Plan& plan = passes.plan;
  const LiveNodes& nodes = passes.selection.nodes;
  RunReport run;

  bool is_backward = false;
  bool is_continuation = false;  ///< Whether it is only the deferred end of the last round.
  Index recorded_ops = 0, recomputed_ops = 0;
  std::size_t held_bytes = 0;  ///< By the graph's earlier rounds.
  std::size_t scratch_floats = 0;
  /// When each stage began. Each ends where the next begins.
  Instant recording, planning, running, done;

  bool goes_back(ValueId id) const { return id >= passes.first_gradient(); }
  /// A step that fuses the end of the forward pass with the start of the backward one goes back.
  bool goes_back(const Step& step) const {
    return goes_back(plan.placements_of(step).back().value);
  }
  /// The first node of an instruction's origin, or `kNone`.
  NodeId first_node(const Instruction& instruction) const {
    const BucketId bucket = instruction.origin.bucket;
    return bucket == kNone ? kNone : buckets[bucket].first_node;
  }
  ScopeId scope(const Instruction& instruction) const {
    const NodeId node = tape.provenance.scopes().size() == 1 ? kNone : first_node(instruction);
    return node == kNone ? kOutermostScope : tape.provenance.region_of(node).scope;
  }
};

/// A share of a whole that may be zero.
inline double ratio(auto part, auto whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace copse::detail
