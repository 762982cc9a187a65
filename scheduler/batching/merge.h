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
//
// A matrix brings as many rows as it has, so samples of all sizes share an instruction. Ops that
// only choose among rows become index lists, and sums of rows become lists of terms:
//
//   #2 = tanh(#0)  [2, 8]     #4 = pick_rows(#2, [1 1])            %1 = tanh(inputs...)     5 rows
//   #3 = tanh(#1)  [3, 8]     #5 = pick_rows(#3, [2 0])     ==>    %2 = sum(lists{%1[1] %1[1]}
//   #6 = segment_sum(#4)      #7 = segment_sum(#5)                               {%1[4] %1[2]})

#include "runtime/ir/code.h"
#include "runtime/support/scratch.h"
#include "scheduler/batching/bucket.h"
#include "scheduler/batching/bucket_values.h"

namespace copse::detail {

using MergeScratch = Scratch<struct MergeArrays>;

/// Appends the scheduled buckets to `code`, and notes in `values` where each one's rows are. It
/// throws for a constant index that is out of range.
void merge_buckets(const Tape& tape, const Buckets& buckets, const Schedule& schedule,
                   const PassOptions& options, Code& code, BucketValues& values,
                   MergeScratch& scratch);

}  // namespace copse::detail
