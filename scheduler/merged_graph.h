#pragma once

#include "scheduler/batching/merge.h"
#include "scheduler/planning/prune.h"

namespace copse::detail {

/// What a graph's rounds have built so far. The passes add to it, and nothing else that they write
/// outlasts a round, so taking a round back is all done here.
struct MergedGraph {
  /// The state between two rounds.
  struct Mark {
    BucketId buckets;
    Code::Mark code;
  };

  /// Where the value of a node that is in a bucket is, or will be.
  Ref place(NodeId node) const { return values.place(code, buckets.slot(node)); }
  /// Whether a node can be read without running anything.
  bool has_value(NodeId node) const {
    if (!buckets.placed(node)) return false;
    const ValueId id = place(node).value;
    return is_view(code[id].op) || states[id] == ValueState::stored;
  }

  Mark mark() const { return {buckets.end_id(), code.mark()}; }
  /// Takes back a round, even one that threw halfway. `live` is what it selected.
  void roll_back(const Mark& mark, const LiveNodes& live) {
    buckets.truncate(mark.buckets, live);
    truncate_code(mark.code);
  }
  void truncate_code(const Code::Mark& mark) {
    code.truncate(mark);
    values.truncate(code.end_id());
    states.resize(code.size());
  }
  void clear() {
    buckets.clear();
    truncate_code({});
  }

  Buckets buckets;
  Code code;
  BucketValues values;
  IdVector<ValueId, ValueState> states;  ///< Of the instructions of rounds that have run.
};

}  // namespace copse::detail
