#pragma once

#include <map>
#include <utility>
#include <vector>

#include "scheduler/batching/buckets.h"

namespace copse::detail {

/// Follows a round's sweep through the iterations of loops that limit `parallel_iterations`, to say
/// what each node must wait for beside its operands.
class Windows {
 public:
  Windows(const Tape& tape, Buckets& buckets) : tape_(tape), buckets_(buckets) {}

  /// Returns whether any node of the round is in such an iteration.
  bool begin(const Round& round);
  /// The latest bucket that the node must come after, if any. Nodes come in order, and each is then
  /// `note`d.
  BucketId gate(NodeId node);
  void note(BucketId bucket);

 private:
  void enter(IterationId innermost);
  BucketId latest_up_to(IterationId loop, Index number) const;
  BucketId later(BucketId a, BucketId b) const;

  const Tape& tape_;
  Buckets& buckets_;
  NodeId end_of_segment_ = 0;
  BucketId gate_ = kNone;
  /// By loop and number: the latest bucket of that iteration and all before it.
  std::map<std::pair<IterationId, Index>, BucketId> latest_;
  std::vector<BucketId*> entered_;  // Those of the iterations that the sweep is in.
};

}  // namespace copse::detail
