#include "scheduler/batching/windows.h"

#include <algorithm>

namespace copse::detail {

bool Windows::begin(const Round& round) {
  if (!tape_.has_iterations() || round.size() == 0) return false;
  ahead_ = tape_.segments(round.node(0), round.node(round.size() - 1));
  recycle(latest_);
  return std::ranges::any_of(ahead_,
                             [](const Segment& segment) { return segment.iteration != kNone; });
}

BucketId Windows::gate(NodeId node) {
  for (; !ahead_.empty() && ahead_.front().first_node <= node; ahead_ = ahead_.subspan(1)) {
    enter(ahead_.front().iteration);
  }
  if (gate_ != kNone) buckets_[gate_].ends_phase = true;
  return gate_;
}

void Windows::note(BucketId bucket) {
  for (IterationId id = current_; id != kNone; id = tape_.iteration(id).enclosing) {
    latest_[id] = later(latest_[id], bucket);
  }
}

void Windows::enter(IterationId innermost) {
  current_ = innermost;
  gate_ = kNone;
  for (IterationId id = innermost; id != kNone; id = tape_.iteration(id).enclosing) {
    const Iteration& iteration = tape_.iteration(id);
    latest_.try_emplace(id, latest_up_to(iteration.previous));
    gate_ = later(gate_, latest_up_to(iteration.awaited));
  }
}

BucketId Windows::latest_up_to(IterationId iteration) const {
  const auto found = latest_.find(iteration);
  return found == latest_.end() ? kNone : found->second;
}

BucketId Windows::later(BucketId a, BucketId b) const {
  return a == kNone || (b != kNone && buckets_[b].time > buckets_[a].time) ? b : a;
}

}  // namespace copse::detail
