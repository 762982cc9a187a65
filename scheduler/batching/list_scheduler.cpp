#include "scheduler/batching/list_scheduler.h"

#include <algorithm>
#include <numeric>

namespace copse::detail {

Turns ListScheduler::by_mean_depth(const Tape& tape, const LiveNodes& live,
                                   const PassOptions& options) {
  depths_.resize(tape.signatures.size());
  live.for_each([&](std::uint32_t i) { depths_[live.signature(i)] = {}; });
  distance_.assign(live.size(), 0);
  live.for_each([&](std::uint32_t i) {
    live.for_operands(i, [&](std::uint32_t operand) {
      distance_[i] = std::max(distance_[i], distance_[operand]);
    });
    if (bucket_kind(tape, live.signature(i), options) != Bucket::Kind::computed) return;
    depths_[live.signature(i)].total += ++distance_[i];
    depths_[live.signature(i)].nodes += 1;
  });
  urgency_.resize(live.size());
  live.for_each([&](std::uint32_t i) {
    const Depths& depths = depths_[live.signature(i)];
    urgency_[i] = depths.nodes > 0 ? -depths.total / depths.nodes : kAtOnce;
  });
  return simulate(tape, live);
}

Turns ListScheduler::by_critical_path(const Tape& tape, const Selection& selection) {
  const LiveNodes& live = selection.nodes;
  distance_.assign(live.size(), 0);
  urgency_.assign(live.size(), kAtOnce);
  for (std::uint32_t i = live.size(); i-- > 0;) {
    if (const SignatureId id = live.signature(i); is_heavy(tape.signatures[id].op)) {
      urgency_[i] = ++distance_[i] - static_cast<double>(selection.products.rank(id)) * live.size();
    }
    live.for_operands(i, [&](std::uint32_t operand) {
      distance_[operand] = std::max(distance_[operand], distance_[i]);
    });
  }
  return simulate(tape, live);
}

Turns ListScheduler::simulate(const Tape& tape, const LiveNodes& live) {
  list_users(live);
  ready_.resize(tape.signatures.size());
  live.for_each([&](std::uint32_t i) { ready_[live.signature(i)] = {}; });
  turn_.assign(live.size(), 0);
  next_ready_.resize(live.size());
  finished_.clear();
  heap_.clear();
  live.for_each([&](std::uint32_t i) {
    if (waiting_[i] == 0) make_ready(live, i);
  });

  std::uint32_t turns = 0;
  while (true) {
    while (!finished_.empty()) {
      const std::uint32_t node = finished_.back();
      finished_.pop_back();
      for (std::uint32_t u = first_user_[node]; u < first_user_[node + 1]; ++u) {
        if (--waiting_[users_[u]] == 0) make_ready(live, users_[u]);
      }
    }
    if (heap_.empty()) return {turn_, turns};
    std::ranges::pop_heap(heap_);
    const auto [urgency, signature] = heap_.back();
    heap_.pop_back();
    ReadySet& set = ready_[signature];
    if (set.first == kNone || set.urgency != urgency) continue;  // A newer entry has replaced it.
    ++turns;
    for (; set.first != kNone; set.first = next_ready_[set.first]) {
      turn_[set.first] = turns;
      finished_.push_back(set.first);
    }
  }
}

void ListScheduler::list_users(const LiveNodes& live) {
  waiting_.assign(live.size(), 0);
  first_user_.assign(live.size() + 1, 0);
  live.for_each([&](std::uint32_t i) {
    live.for_operands(i, [&](std::uint32_t operand) {
      ++waiting_[i];
      ++first_user_[operand];
    });
  });
  std::inclusive_scan(first_user_.begin(), first_user_.end(), first_user_.begin());
  users_.resize(first_user_.back());
  live.for_each([&](std::uint32_t i) {
    live.for_operands(i, [&](std::uint32_t operand) { users_[--first_user_[operand]] = i; });
  });
}

void ListScheduler::make_ready(const LiveNodes& live, std::uint32_t node) {
  if (urgency_[node] == kAtOnce) return finished_.push_back(node);
  ReadySet& set = ready_[live.signature(node)];
  if (set.first == kNone || urgency_[node] > set.urgency) {
    set.urgency = urgency_[node];
    heap_.emplace_back(set.urgency, live.signature(node));
    std::ranges::push_heap(heap_);
  }
  next_ready_[node] = std::exchange(set.first, node);
}

}  // namespace copse::detail
