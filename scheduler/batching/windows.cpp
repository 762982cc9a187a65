#include "scheduler/batching/windows.h"

namespace copse::detail {

bool has_windows(const Provenance& provenance, const LiveNodes& live) {
  if (!provenance.has_iterations()) return false;
  bool windowed = false;
  NodeId first_unchecked(0);
  live.for_each([&](std::uint32_t i) {
    if (windowed || live.node(i) < first_unchecked) return;
    const Region& region = provenance.region_of(live.node(i));
    windowed = region.iteration != kNone;
    first_unchecked = provenance.end_of(region);
  });
  return windowed;
}

BucketId Windows::barrier(NodeId node) {
  if (node >= end_of_region_) {
    const Region& region = provenance_.region_of(node);
    end_of_region_ = provenance_.end_of(region);
    enter(region.iteration);
    if (barrier_ != kNone) buckets_[barrier_].ends_phase = true;
  }
  return barrier_;
}

void Windows::note(BucketId bucket) {
  for (BucketId* latest : entered_) *latest = later(*latest, bucket);
}

void Windows::enter(IterationId innermost) {
  entered_.clear();
  barrier_ = kNone;
  for (IterationId id = innermost; id != kNone; id = provenance_.iteration(id).enclosing) {
    const auto [enclosing, loop, number, window] = provenance_.iteration(id);
    entered_.push_back(
        &latest_.try_emplace({loop, number}, latest_up_to(loop, number)).first->second);
    barrier_ = later(barrier_, latest_up_to(loop, number - window));
  }
}

BucketId Windows::latest_up_to(IterationId loop, Index number) const {
  const auto after = latest_.upper_bound({loop, number});
  if (after == latest_.begin()) return kNone;
  const auto& [iteration, bucket] = *std::prev(after);
  return iteration.first == loop ? bucket : kNone;
}

BucketId Windows::later(BucketId a, BucketId b) const {
  return a == kNone || (b != kNone && buckets_[b].time > buckets_[a].time) ? b : a;
}

}  // namespace copse::detail
