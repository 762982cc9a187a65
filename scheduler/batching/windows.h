#pragma once

#include <span>

#include "scheduler/batching/buckets.h"

namespace copse::detail {

/// Follows a round's sweep through the iterations of loops that limit `parallel_iterations`, to say
/// what each node must wait for beside its operands.
class Windows {
 public:
  Windows(const Tape& tape, Buckets& buckets) : tape_(tape), buckets_(buckets) {}

  /// Returns whether any such iteration overlaps the round.
  bool begin(const Round& round);
  /// The latest bucket that the node must come after, if any. Nodes come in order, and each is then
  /// `note`d.
  BucketId gate(NodeId node);
  void note(BucketId bucket);

 private:
  void enter(IterationId innermost);
  BucketId latest_up_to(IterationId iteration) const;
  BucketId later(BucketId a, BucketId b) const;

  const Tape& tape_;
  Buckets& buckets_;
  std::span<const Segment> ahead_;
  IterationId current_ = kNone;
  BucketId gate_ = kNone;
  /// The latest bucket of an iteration and all before it in its loop.
  FlatMap<std::uint64_t, BucketId> latest_;
};

}  // namespace copse::detail
