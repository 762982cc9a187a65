#pragma once

#include "runtime/ir/code.h"
#include "scheduler/batching/buckets.h"

namespace copse::detail {

/// Where in the code the buckets of all rounds have their values.
struct BucketValues {
  /// The rows of all a bucket's members, in order. They need not be those of one instruction: a
  /// bucket that only rearranges has an index list.
  struct Result {
    Operand rows;
    /// If its members are `Batching::rows`: where the code's words have each one's first row, and
    /// then their total.
    std::uint32_t first_rows = kNone;
  };
  /// The instructions that stand for a parameter's memory: as one row, and row by row.
  struct ParameterViews {
    ValueId whole = kNone, table = kNone;
  };

  /// Which of its bucket's rows is a member's first.
  std::uint32_t first_row(const Code& code, Slot slot) const {
    const std::uint32_t table = results[slot.bucket].first_rows;
    return table == kNone ? slot.member : code.word(table + slot.member);
  }
  /// Where one of a member's rows is.
  Ref place(const Code& code, Slot slot, std::uint32_t row = 0) const {
    return code.ref(results[slot.bucket].rows, first_row(code, slot) + row);
  }

  /// All of the inputs or the stored values, a parameter or a table, as rows of `width` of which a
  /// node's data picks one. The first call for each adds the instruction that stands for it.
  Operand source(const Tape& tape, Code& code, Op op, ParameterId parameter, std::uint32_t width);
  /// Forgets the views among the instructions from `first` on, which are being dropped.
  void truncate(ValueId first);

  IdVector<BucketId, Result> results;
  ValueId inputs = kNone;  ///< The instruction that stands for all of the tape's inputs.
  ValueId stored = kNone;  ///< Likewise for its stored values.
  IdVector<ParameterId, ParameterViews> parameters;
  std::vector<std::pair<ParameterId, ValueId>> viewed;  ///< Those views, in the order of the code.
};

}  // namespace copse::detail
