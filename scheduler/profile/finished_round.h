#pragma once

#include <span>

#include "devices/device.h"
#include "scheduler/batching/bucket.h"
#include "scheduler/batching/merge.h"

namespace copse::detail {

/// An evaluation that has just run, for the profiler to look at.
struct Evaluated {
  const Tape& tape;
  const Bucketer& bucketer;
  const Merger& merger;
  const Code& code;
  const Plan& plan;
  std::span<const TileTime> tiles;  ///< Empty unless it was traced.
  DeviceCalls calls;

  ValueId first_gradient = 0;
  bool is_backward = false;
  Index recorded_ops = 0, recomputed_ops = 0;
  std::size_t held_bytes = 0;  ///< By earlier evaluations of the graph.
  /// Each stage ends where the next begins.
  Instant recording, planning, running, done;

  const Buckets& buckets() const { return bucketer.buckets(); }
  /// A step that fuses the end of the forward pass with the start of the backward one counts for
  /// that.
  bool goes_back(const Step& step) const {
    return plan.placements_of(step).back().value >= first_gradient;
  }
  /// Of the bucket that an instruction, or the one that it differentiates, came from.
  NodeId first_node(const Instruction& instruction) const {
    return instruction.origin.bucket == kNone ? kNone
                                              : buckets()[instruction.origin.bucket].first_node;
  }
  ScopeId scope(const Instruction& instruction) const {
    const NodeId node = tape.scopes().size() == 1 ? kNone : first_node(instruction);
    return node == kNone ? 0 : tape.segment_of(node).scope;
  }
};

inline double seconds_between(Instant begin, Instant end) {
  return std::chrono::duration<double>(end - begin).count();
}

inline double ratio(auto part, auto whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace copse::detail
