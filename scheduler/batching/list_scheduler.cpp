#include "scheduler/batching/list_scheduler.h"

#include <algorithm>
#include <numeric>

#include "runtime/ir/op.h"

namespace copse::detail {

ReadySets::Launches ReadySets::by_mean_depth(const Round& round, const Buckets& buckets) {
  depths_.assign(round.signatures().size(), {});
  distance_.assign(round.size(), 0);
  round.for_nodes([&](std::uint32_t i) {
    round.for_operands(i, [&](std::uint32_t operand) {
      distance_[i] = std::max(distance_[i], distance_[operand]);
    });
    if (buckets.kind_of(round.signature(i)) != Bucket::Kind::computed) return;
    depths_[round.signature(i)].total += ++distance_[i];
    depths_[round.signature(i)].nodes += 1;
  });
  urgency_.resize(round.size());
  round.for_nodes([&](std::uint32_t i) {
    const Depths& depths = depths_[round.signature(i)];
    urgency_[i] = depths.nodes > 0 ? -depths.total / depths.nodes : kAtOnce;
  });
  return play(round);
}

ReadySets::Launches ReadySets::by_critical_path(const Round& round, const ProductKeys& keys) {
  distance_.assign(round.size(), 0);
  urgency_.assign(round.size(), kAtOnce);
  for (std::uint32_t i = round.size(); i-- > 0;) {
    if (!round.selected(i)) continue;
    if (const SignatureId id = round.signature(i); is_heavy(round.signatures()[id].op)) {
      urgency_[i] = ++distance_[i] - static_cast<double>(keys.rank(id)) * round.size();
    }
    round.for_operands(i, [&](std::uint32_t operand) {
      distance_[operand] = std::max(distance_[operand], distance_[i]);
    });
  }
  return play(round);
}

ReadySets::Launches ReadySets::play(const Round& round) {
  list_users(round);
  ready_.assign(round.signatures().size(), {});
  launch_.assign(round.size(), 0);
  next_ready_.resize(round.size());
  finished_.clear();
  heap_.clear();
  round.for_nodes([&](std::uint32_t i) {
    if (waiting_[i] == 0) make_ready(round, i);
  });

  std::uint32_t launches = 0;
  while (true) {
    while (!finished_.empty()) {
      const std::uint32_t node = finished_.back();
      finished_.pop_back();
      for (std::uint32_t u = first_user_[node]; u < first_user_[node + 1]; ++u) {
        if (--waiting_[users_[u]] == 0) make_ready(round, users_[u]);
      }
    }
    if (heap_.empty()) return {launch_, launches};
    std::ranges::pop_heap(heap_);
    const auto [urgency, signature] = heap_.back();
    heap_.pop_back();
    ReadySet& set = ready_[signature];
    if (set.first == kNone || set.urgency != urgency) continue;  // An outdated entry.
    ++launches;
    for (; set.first != kNone; set.first = next_ready_[set.first]) {
      launch_[set.first] = launches;
      finished_.push_back(set.first);
    }
  }
}

void ReadySets::list_users(const Round& round) {
  waiting_.assign(round.size(), 0);
  first_user_.assign(round.size() + 1, 0);
  round.for_nodes([&](std::uint32_t i) {
    round.for_operands(i, [&](std::uint32_t operand) {
      ++waiting_[i];
      ++first_user_[operand];
    });
  });
  std::inclusive_scan(first_user_.begin(), first_user_.end(), first_user_.begin());
  users_.resize(first_user_.back());
  round.for_nodes([&](std::uint32_t i) {
    round.for_operands(i, [&](std::uint32_t operand) { users_[--first_user_[operand]] = i; });
  });
}

void ReadySets::make_ready(const Round& round, std::uint32_t node) {
  if (urgency_[node] == kAtOnce) return finished_.push_back(node);
  ReadySet& set = ready_[round.signature(node)];
  if (set.first == kNone || urgency_[node] > set.urgency) {
    set.urgency = urgency_[node];
    heap_.emplace_back(set.urgency, round.signature(node));
    std::ranges::push_heap(heap_);
  }
  next_ready_[node] = std::exchange(set.first, node);
}

}  // namespace copse::detail
