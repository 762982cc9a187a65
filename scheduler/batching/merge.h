#pragma once

// Merge: makes each bucket one instruction, with a row for each of its nodes.
//
//   bucket A:  #2 = tanh(#0)   #3 = tanh(#1)            %1 = tanh(inputs...)         2 rows
//   bucket B:  #4 = exp(#2)    #5 = exp(#3)      ==>    %2 = exp(%1)                 2 rows
//   bucket C:  #6 = log(#5)    #7 = log(#4)             %3 = log(gather{%2[1] %2[0]})
//
// An operand whose rows are in order is a view, and any other has an index list; neither is a copy.
// Slices and lookups only name memory, and become no instruction. A product reads the parts of a
// concatenation directly. A bucket of calls becomes the instructions of its cell.

#include "runtime/ir/code.h"
#include "runtime/support/scratch.h"
#include "scheduler/batching/bucket.h"

namespace copse::detail {

/// Where in the code the buckets of all rounds have their values.
struct BucketValues {
  /// The instructions that stand for a parameter's memory: as one row, and row by row.
  struct ParameterViews {
    ValueId whole = kNone, table = kNone;
  };

  Ref place(const Code& code, Slot slot) const { return code.ref(results[slot.bucket], slot.row); }
  /// Forgets the views among the instructions from `first` on, which are being dropped.
  void truncate(ValueId first);

  IdVector<BucketId, Operand> results;
  ValueId inputs = kNone;  ///< The instruction that stands for all of the tape's inputs.
  IdVector<ParameterId, ParameterViews> parameters;
};

using MergeScratch = Scratch<struct MergeArrays>;

/// Appends the scheduled buckets to `code`, and notes in `values` where each one's rows are.
void merge_buckets(const Tape& tape, const Buckets& buckets, const Schedule& schedule,
                   const PassOptions& options, Code& code, BucketValues& values,
                   MergeScratch& scratch);

}  // namespace copse::detail
