#pragma once

#include "runtime/ir/verify.h"
#include "scheduler/batching/inspect.h"
#include "scheduler/batching/merge.h"
#include "tests/support/hand_built.h"

namespace copse::detail {

/// A hand-built tape, and the passes over its nodes. Each function runs the passes up to its own,
/// verifies what they make, and returns the last one's as text.
struct HandBatch : HandTape {
  std::string select(const std::vector<NodeId>& outputs, const PassOptions& options = {}) {
    select_nodes(tape, outputs, buckets, options, selection);
    verify_selection(outputs, buckets, selection.nodes);
    return print_selection(tape, selection);
  }
  std::string bucket(const std::vector<NodeId>& outputs, const PassOptions& options = {}) {
    select(outputs, options);
    bucket_nodes(tape, selection, options, buckets, schedule, bucket_scratch);
    verify_buckets(tape, selection.nodes, buckets, schedule);
    return print_buckets(tape, selection.nodes, buckets, schedule);
  }
  std::string merge(const std::vector<NodeId>& outputs, const PassOptions& options = {}) {
    bucket(outputs, options);
    const ValueId first = code.end_id();
    merge_buckets(tape, buckets, schedule, options, code, values, merge_scratch);
    verify_code(code, first);
    return print_code(code, tape.bindings(), first);
  }

  Selection selection;
  Buckets buckets;
  Schedule schedule;
  Code code;
  BucketValues values;
  BucketScratch bucket_scratch;
  MergeScratch merge_scratch;
};

}  // namespace copse::detail
