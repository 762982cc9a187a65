#pragma once

#include <map>
#include <utility>
#include <vector>

#include "scheduler/batching/buckets.h"

namespace copse::detail {

/// Whether any live node is in a loop that limits its `parallel_iterations`.
bool has_windows(const Provenance& provenance, const LiveNodes& live);

/// Follows a sweep over the nodes through the iterations of such loops. With a window of 2, a node
/// of iteration 5 must wait for all of the iterations up to 3, as well as for its operands.
class Windows {
 public:
  Windows(const Provenance& provenance, Buckets& buckets)
      : provenance_(provenance), buckets_(buckets) {}

  /// The latest bucket of the iterations that a node must wait for, or `kNone`. That bucket is
  /// marked as the end of a phase. Call it for the nodes in order.
  BucketId barrier(NodeId node);
  /// Says where that node went.
  void note(BucketId bucket);

 private:
  void enter(IterationId innermost);
  BucketId latest_up_to(IterationId loop, Index number) const;
  BucketId later(BucketId a, BucketId b) const;

  const Provenance& provenance_;
  Buckets& buckets_;
  NodeId end_of_region_{0};
  BucketId barrier_ = kNone;  // For all nodes of the region.
  /// By loop and number: the latest bucket of that iteration and all before it.
  std::map<std::pair<IterationId, Index>, BucketId> latest_;
  std::vector<BucketId*> entered_;  // The entries for the iterations that the sweep is in.
};

}  // namespace copse::detail
