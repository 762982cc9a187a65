#include "runtime/tape/releases.h"

#include <algorithm>

namespace copse::detail {

bool Releases::holds(NodeId node, std::uint32_t epoch) const {
  const std::uint32_t age = static_cast<std::uint32_t>(epoch_) - epoch;
  if (age > epoch_ - emptied_) return false;
  const auto deepest_since = std::ranges::upper_bound(cuts_, epoch_ - age, {}, &Cut::epoch);
  if (deepest_since != cuts_.end() && node >= deepest_since->end) return false;
  return node.index() >= is_released_.size() || !is_released_[node.index()];
}

NodeId Releases::end_of_held(NodeId end) const {
  if (end.index() > is_released_.size()) return end;
  while (end > NodeId(0) && is_released_[end.index() - 1]) --end;
  return end;
}

void Releases::release(IdRange<NodeId> nodes) {
  if (is_released_.size() < nodes.last.index()) is_released_.resize(nodes.last.index());
  std::fill_n(is_released_.begin() + nodes.first.index(), nodes.last - nodes.first, true);
  ++epoch_;
}

void Releases::cut_back_to(NodeId end) {
  if (end == NodeId(0)) {
    cuts_.clear();
    emptied_ = epoch_ + 1;
  } else {
    while (!cuts_.empty() && cuts_.back().end >= end) cuts_.pop_back();
    cuts_.push_back({epoch_ + 1, end});
  }
  if (is_released_.size() > end.index()) is_released_.resize(end.index());
  ++epoch_;
}

}  // namespace copse::detail
