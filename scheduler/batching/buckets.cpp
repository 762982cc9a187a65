#include "scheduler/batching/buckets.h"

#include <algorithm>
#include <numeric>

#include "ops/op.h"

namespace copse::detail {

std::span<const Bucket> Bucketer::run(const Round& round) {
  keys_.analyse(round);
  group_of_.resize(round.size());
  group_by_policy(round);
  list_buckets(round);
  return buckets_;
}

void Bucketer::group_by_policy(const Round& round) {
  // Counting products within a rank gives a lone key one bucket per node on its longest path.
  at_bound_ = options_.policy == Policy::automatic && !keys_.interleaved();
  const std::size_t bound = at_bound_ ? 0 : keys_.find_bounds(round);
  switch (options_.policy) {
    case Policy::none:
      return group_singly(round);
    case Policy::depth:
      return group(round, {});
    case Policy::agenda:
      return group(round, ready_sets_.by_mean_depth(round).of_node);
    case Policy::automatic:
      group(round, {});
      if (at_bound_ || product_groups_ == bound) return;
      const auto launches = ready_sets_.by_critical_path(round, keys_);
      if (launches.count < product_groups_) group(round, launches.of_node);
  }
}

void Bucketer::group(const Round& round, std::span<const std::uint32_t> launches) {
  groups_.assign(1, {0, kNone});
  product_groups_ = 0;
  recycle(transitions_);
  recycle(lanes_);
  for (std::uint32_t i = 0; i < round.size(); ++i) {
    GroupId lead = 0;
    Time lead_time = 0;
    std::uint32_t column = 0;
    for (const Source& operand : round.graph.operands(round.first + i)) {
      const GroupId group = operand.node < round.first ? 0 : group_of_[operand.node - round.first];
      if (groups_[group].time > lead_time) {
        lead = group;
        lead_time = groups_[group].time;
        column = operand.column;
      }
    }
    const SignatureId signature = round.signature(i);
    const std::uint32_t launch = launches.empty() ? 0 : launches[i];
    const std::pair key{pack_words(column, lead), pack_words(launch, signature)};
    auto transition = transitions_.find(key);
    if (transition == transitions_.end()) [[unlikely]] {
      transition = transitions_.emplace(key, open_group(round, signature, lead_time, launch)).first;
    }
    group_of_[i] = transition->second;
    ++groups_[transition->second].size;
  }
}

Bucketer::GroupId Bucketer::open_group(const Round& round, SignatureId signature, Time lead,
                                       std::uint32_t launch) {
  const bool product = is_product(round.signatures()[signature].op);
  Time time = lead + 1;
  if (launch != 0) {
    time = launch * kProductTick;
  } else if (product && options_.policy == Policy::automatic) {
    time = std::max(lead - lead % kProductTick, keys_.rank(signature) * kRankTick) + kProductTick;
  }
  Lanes& lanes = lanes_[{time, signature}];
  if (lanes.count < (options_.fusion && !product ? kMostLanes : 1)) {
    lanes = {narrow(groups_.size()), lanes.count + 1};
    groups_.push_back({time, signature});
    product_groups_ += product ? 1 : 0;
  }
  return lanes.last;
}

void Bucketer::group_singly(const Round& round) {
  groups_.assign(1, {0, kNone});
  for (std::uint32_t i = 0; i < round.size(); ++i) {
    groups_.push_back({i + 1, round.signature(i), 1});
    group_of_[i] = i + 1;
  }
}

void Bucketer::list_buckets(const Round& round) {
  order_.resize(groups_.size() - 1);
  std::iota(order_.begin(), order_.end(), 1);
  if (options_.policy != Policy::none) {
    std::ranges::sort(order_, {}, [&](GroupId id) { return std::pair(groups_[id].time, id); });
  }

  buckets_so_far_.assign(round.signatures().size(), 0);
  nodes_of_signature_.assign(round.signatures().size(), 0);
  for (const GroupId id : order_) nodes_of_signature_[groups_[id].signature] += groups_[id].size;
  nodes_.resize(round.size());
  next_slot_.resize(groups_.size());
  buckets_.clear();
  std::uint32_t slot = 0;
  for (const GroupId id : order_) {
    const auto [time, signature, size] = groups_[id];
    const bool beyond_bound = !at_bound_ && ++buckets_so_far_[signature] > keys_.bound(signature);
    buckets_.push_back({signature, std::span(nodes_).subspan(slot, size), beyond_bound,
                        size == nodes_of_signature_[signature]});
    next_slot_[id] = std::exchange(slot, slot + size);
  }
  for (std::uint32_t i = 0; i < round.size(); ++i) {
    nodes_[next_slot_[group_of_[i]]++] = round.first + i;
  }
}

}  // namespace copse::detail
