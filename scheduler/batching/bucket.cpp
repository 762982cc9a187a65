#include "scheduler/batching/bucket.h"

#include <algorithm>
#include <numeric>

#include "runtime/ir/op.h"

namespace copse::detail {

std::span<const BucketId> Bucketer::run(std::span<const NodeId> outputs) {
  buckets_.close_round();
  round_.reset();
  keys_.reset(round_.signatures());
  round_.select(
      outputs, buckets_.nodes_seen(), [&](NodeId node) { return buckets_.placed(node); },
      [&](SignatureId key, ProductKeys::KeySet users) { return keys_.note(key, users); });
  keys_.rank_keys();
  place_by_policy();
  buckets_.finish();
  put_in_order();
  return order_;
}

void Bucketer::clear() {
  round_.clear();
  buckets_.clear();
}

void Bucketer::place_by_policy() {
  windowed_ = windows_.begin(round_);
  // Counting products within a rank gives a lone key one bucket per node on its longest path.
  at_bound_ = options_.policy == Policy::automatic && !keys_.interleaved() && !windowed_;
  const std::size_t bound = at_bound_ ? 0 : keys_.find_bounds(round_);
  if (windowed_ || options_.policy == Policy::none) return place_one_by_one();
  if (options_.policy == Policy::agenda) {
    return place(ready_sets_.by_mean_depth(round_, buckets_).of_node);
  }
  place({});
  if (options_.policy == Policy::depth || at_bound_) return;
  // Playing the round through costs about as much as one more product per this many nodes.
  constexpr std::size_t kNodesPerProduct = 256;
  if ((product_buckets_ - bound) * kNodesPerProduct < round_.size()) return;
  const auto launches = ready_sets_.by_critical_path(round_, keys_);
  if (launches.count >= product_buckets_) return;
  undo();
  place(launches.of_node);
}

void Bucketer::begin_placing() {
  buckets_.begin(round_);
  product_buckets_ = 0;
  recycle(choices_);
  recycle(lanes_);
}

// A window's gate counts as one more operand. Ready sets know nothing of it, so `agenda` goes by
// depth.
void Bucketer::place_one_by_one() {
  begin_placing();
  round_.for_nodes([&](std::uint32_t i) {
    const NodeId node = round_.node(i);
    const bool gated = windowed_ && buckets_.kind_of(round_.signature(i)) == Bucket::Kind::computed;
    const BucketId gate = gated ? windows_.gate(node) : kNone;
    const BucketId id = options_.policy == Policy::none ? buckets_.open(node, i + 1, kNone, 0)
                                                        : find_bucket(node, 0, kNone, gate);
    buckets_.add(node, id);
    if (gated) windows_.note(id);
  });
}

// Within a cell, a node nearly always goes where the same node of the last cell went, as its next
// row. Checking that guess costs far less than finding the bucket.
void Bucketer::place(std::span<const std::uint32_t> launches) {
  begin_placing();
  BucketId last = kNone;
  round_.for_nodes([&](std::uint32_t i) {
    const NodeId node = round_.node(i);
    BucketId id = last == kNone ? kNone : buckets_[last].successor;
    if (id == kNone || !buckets_.add_if_regular(node, id)) {
      id = find_bucket(node, launches.empty() ? 0 : launches[i], id);
      buckets_.add(node, id);
      if (last != kNone) buckets_[last].successor = id;
    }
    last = id;
  });
}

inline BucketId Bucketer::find_bucket(NodeId node, std::uint32_t launch, BucketId guess,
                                      BucketId lead) {
  const NodeList& nodes = round_.tape().nodes();
  for (const NodeId operand : nodes.operands(node)) {
    const BucketId other = buckets_.slot(operand).bucket;
    if (lead == kNone || buckets_[other].time > buckets_[lead].time) lead = other;
  }
  const SignatureId signature = nodes[node].signature;
  if (guess != kNone) {
    const Bucket& bucket = buckets_[guess];
    if (bucket.signature == signature && bucket.lead == lead && bucket.launch == launch) {
      return guess;
    }
  }
  const std::pair<std::uint64_t, std::uint64_t> key{pack_words(lead, signature), launch};
  if (const auto found = choices_.find(key); found != choices_.end()) return found->second;
  return choices_[key] = choose_bucket(node, lead, launch);
}

BucketId Bucketer::choose_bucket(NodeId node, BucketId lead, std::uint32_t launch) {
  const SignatureId signature = round_.tape().nodes()[node].signature;
  const Time lead_time = lead == kNone ? 0 : buckets_[lead].time;
  if (buckets_.kind_of(signature) == Bucket::Kind::slice) {
    return buckets_.open(node, lead_time, lead, launch);
  }

  const bool product = is_heavy(round_.signatures()[signature].op);
  Time time = lead_time + 1;
  if (launch != 0) {
    time = launch * kProductTick;
  } else if (product && options_.policy == Policy::automatic) {
    time = std::max(lead_time - lead_time % kProductTick, keys_.rank(signature) * kRankTick) +
           kProductTick;
  }
  // What earlier rounds computed is not fused with, so it is worth no lane.
  const bool has_lanes = options_.fusion && !product && lead_time > 0;
  Lanes& lanes = lanes_[{time, signature}];
  if (lanes.count < (has_lanes ? kMostLanes : 1)) {
    lanes = {buckets_.open(node, time, lead, launch), lanes.count + 1};
    product_buckets_ += product ? 1 : 0;
  }
  return lanes.last;
}

void Bucketer::put_in_order() {
  order_.resize(buckets_.size() - buckets_.first_of_round());
  std::iota(order_.begin(), order_.end(), buckets_.first_of_round());
  if (options_.policy != Policy::none) {
    std::ranges::sort(order_, {}, [&](BucketId id) { return std::pair(buckets_[id].time, id); });
  }

  buckets_so_far_.assign(round_.signatures().size(), 0);
  rows_of_signature_.assign(round_.signatures().size(), 0);
  for (const BucketId id : order_) rows_of_signature_[buckets_[id].signature] += buckets_[id].rows;
  for (const BucketId id : order_) {
    Bucket& bucket = buckets_[id];
    bucket.beyond_bound =
        !at_bound_ && ++buckets_so_far_[bucket.signature] > keys_.bound(bucket.signature);
    bucket.only_one = bucket.rows == rows_of_signature_[bucket.signature];
  }
}

}  // namespace copse::detail
