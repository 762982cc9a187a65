#pragma once

// Bucket: decides which nodes merge, in one sweep forward over the live nodes.
//
//   #0 = input     #2 = tanh(#0)     #4 = tanh(#3)            tanh at time 2:  #2 #3
//   #1 = input     #3 = tanh(#1)                       ==>    tanh at time 3:  #4
//
// A policy gives each node a time that is later than its operands', and nodes of one signature and
// time share a bucket. Identical nodes are one member of it.
//
// That alone would put the four sigmoids of an LSTM cell into one bucket, interleaved, and every
// operand would need an index list. So with fusion, cheap ops are also kept apart by their *lead*:
// the bucket of their latest operand, where each slice of a value counts as a bucket of its own.
//
//   g = linear(W, x)          by signature and time:  sigmoid  i0 f0 i1 f1 i2 f2
//   i = sigmoid(g[0:4])
//   f = sigmoid(g[4:8])       and by lead:            sigmoid  i0 i1 i2    sigmoid  f0 f1 f2
//
// Each bucket then has its rows in the order of the product's, and the whole cell can fuse without
// anyone having marked it.

#include <vector>

#include "runtime/support/scratch.h"
#include "scheduler/batching/select.h"

namespace copse::detail {

/// The buckets of one round.
struct Schedule {
  std::vector<BucketId> order;  ///< Each comes after those that it reads.
  bool windowed = false;        ///< Whether it had to respect the window of a loop.
};

using BucketScratch = Scratch<struct BucketArrays>;

/// Puts each selected node into a new bucket, which it adds to `buckets`.
void bucket_nodes(const Tape& tape, Selection& selection, const PassOptions& options,
                  Buckets& buckets, Schedule& schedule, BucketScratch& scratch);

}  // namespace copse::detail
