#pragma once

#include "scheduler/batching/merge.h"
#include "scheduler/planning/prune.h"

namespace copse::detail {

/// What a graph's rounds have built so far. The passes add to it, and nothing else that they write
/// outlasts a round, so taking a round back is all done here.
struct MergedGraph {
  /// The state between two rounds.
  struct Mark {
    Buckets::Mark buckets;
    Code::Mark code;
  };

  /// Where the value of a node that is in a bucket starts, or will. It must have a row.
  Ref place(NodeId node) const { return values.place(code, buckets.slot(node)); }
  /// Calls `visit(start, floats)` for each stretch of memory that such a value takes, in order.
  template <class Visit>
  void for_places(const Tape& tape, NodeId node, const Visit& visit) const {
    const ValueType type = tape.nodes.type(node);
    const std::uint32_t rows = TypeTable::rows(type), width = tape.types.row_floats(type);
    for (std::uint32_t row = 0; row < rows;) {
      const Ref start = values.place(code, buckets.slot(node), row);
      std::uint32_t floats = width;
      for (++row; row < rows; ++row, floats += width) {
        if (values.place(code, buckets.slot(node), row) != code.advance(start, floats)) break;
      }
      visit(start, floats);
    }
  }
  /// Whether a node can be read without running anything.
  bool has_value(const Tape& tape, NodeId node) const {
    if (!buckets.placed(node)) return false;
    bool stored = true;
    for_places(tape, node, [&](Ref start, std::uint32_t /*floats*/) {
      stored =
          stored && (is_view(code[start.value].op) || states[start.value] == ValueState::stored);
    });
    return stored;
  }

  Mark mark() const { return {buckets.mark(), code.mark()}; }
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
