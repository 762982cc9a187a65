#pragma once

#include "devices/device.h"
#include "runtime/tape/recording_context.h"
#include "scheduler/pipeline.h"

namespace copse::detail {

/// How much a tape holds, in the terms that decide what recording it costs.
struct TapeSize {
  static TapeSize of(const Tape& tape) {
    return {tape.nodes.size(),      tape.nodes.sized_count(),    tape.provenance.call_count(),
            tape.signatures.size(), tape.inputs.floats().size(), tape.nodes.argument_count()};
  }
  /// What has been added to an earlier size, with no truncation in between.
  TapeSize since(const TapeSize& old) const {
    return {
        nodes - old.nodes,           sized_nodes - old.sized_nodes,   calls - old.calls,
        signatures - old.signatures, input_floats - old.input_floats, arguments - old.arguments};
  }
  /// An earlier size, once the tape has been truncated to `now`.
  TapeSize within(const TapeSize& now) const { return now.nodes <= nodes ? now : *this; }

  std::size_t nodes = 0, sized_nodes = 0, calls = 0, signatures = 0, input_floats = 0;
  std::size_t arguments = 0;
};

struct WrittenOp {
  const char* name;
  bool is_literal;  ///< If not, it is a custom op's, and expires with the tape.
};

/// A round that has just run, for the profiler to look at.
struct FinishedRound {
  const Tape& tape;
  const MergedGraph& graph;
  const Round& passes;     ///< What the passes made for it.
  const ValueRead& cause;  ///< The user's call that asked for it.
  const ExecutorOptions& options;
  const DeviceSpeed& speed;
  const Buckets& buckets = graph.buckets;
  const Code& code = graph.code;
  const Plan& plan = passes.plan;
  const LiveNodes& nodes = passes.selection.nodes;
  RunReport run;

  std::span<const NodeId> outputs;
  Keep keep = Keep::everything;
  bool is_backward = false;
  bool is_continuation = false;  ///< Whether it is only the deferred end of the last round.
  /// Whether its plan was remembered. The selection and the schedule are then another round's.
  bool reused_plan = false;
  TapeSize recorded;                    ///< Since the round before.
  std::size_t first_ref = 0;            ///< How many refs the code had before it.
  std::span<const ValueId> recomputed;  ///< Instructions that an earlier round ran too.
  Index recomputed_ops = 0;
  std::size_t held_bytes = 0;  ///< By the graph's earlier rounds.
  std::size_t scratch_floats = 0;
  std::size_t threads = 1;
  /// When each stage began. Each ends where the next begins.
  Instant recording, planning, running, done;

  IdRange<NodeId> recorded_nodes() const {
    return {tape.nodes.end_id() - narrow(recorded.nodes), tape.nodes.end_id()};
  }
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
  ScopeId scope(NodeId node) const {
    const bool has_scope = node != kNone && tape.provenance.scopes().size() > 1;
    return has_scope ? tape.provenance.region_of(node).scope : kOutermostScope;
  }
  ScopeId scope(const Instruction& instruction) const { return scope(first_node(instruction)); }
  /// The path of that scope.
  const std::string& place(const Instruction& instruction) const {
    return tape.provenance.scopes().path(scope(instruction));
  }
  /// The op that the user wrote to get an instruction, or what it is the gradient of. For a cell,
  /// that of its last node.
  WrittenOp written_op(const Instruction& instruction) const;
};

/// A share of a whole that may be zero.
inline double ratio(auto part, auto whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace copse::detail
