#include "runtime/tape/provenance.h"

#include <algorithm>
#include <bit>

#include "runtime/tape/node_list.h"

namespace copse::detail {

// Destructors call this, so it cannot throw. If memory runs out, the nodes that follow count as
// part of the region before, which changes no value.
void Provenance::begin_region(const Region& region) noexcept try {
  has_samples_ |= region.sample != 0;
  if (regions_.back().first_node == region.first_node) regions_.pop_back();
  regions_.push_back(region);
} catch (const std::bad_alloc&) {
}

const Region& Provenance::region_of(NodeId node) const {
  return *std::prev(std::ranges::upper_bound(regions_, node, {}, &Region::first_node));
}

const Region* Provenance::region_from(NodeId node) const {
  const auto found = std::ranges::lower_bound(regions_, node, {}, &Region::first_node);
  return found == regions_.end() ? nullptr : &*found;
}

IterationId Provenance::add_iteration(const Iteration& iteration) {
  if (free_iterations_.empty()) {
    if (iterations_.size() == NodeList::kMaxSize) NodeList::reject_size();
    free_iterations_.reserve(std::bit_ceil(iterations_.size() + 1));
    iterations_.push_back({.first_node = kNone});
    free_iterations_.push_back(iterations_.last_id());
  }
  const IterationId id = free_iterations_.back();
  free_iterations_.pop_back();
  iterations_[id] = {iteration, regions_.back().first_node};
  if (iteration.loop == kNone) iterations_[id].iteration.loop = id;
  return id;
}

const char* Provenance::op_around(NodeId node) const {
  const OpCall* after = std::ranges::upper_bound(calls_, node, {}, &OpCall::first);
  return after != calls_.begin() && node < after[-1].end ? after[-1].op : nullptr;
}

void Provenance::annotate(NodeId node, std::string_view text) {
  constexpr std::size_t kLongest = 24;
  annotations_.emplace_back(node, shortened(text, kLongest));
}

void Provenance::truncate(NodeId first) {
  while (regions_.back().first_node > first) regions_.pop_back();
  for (const IterationId id : iterations_.ids()) {
    IterationSlot& slot = iterations_[id];
    if (slot.first_node == kNone || slot.first_node < first) continue;
    slot.first_node = slot.is_pinned ? first : kNone;
    if (!slot.is_pinned) free_iterations_.push_back(id);
  }
  calls_.truncate(std::ranges::lower_bound(calls_, first, {}, &OpCall::first) - calls_.begin());
  std::erase_if(annotations_, [&](const auto& annotation) { return annotation.first >= first; });
}

void Provenance::clear() {
  regions_.assign(1, {});
  has_samples_ = false;
  iterations_.clear();
  free_iterations_.clear();
  calls_.clear();
  annotations_.clear();
}

}  // namespace copse::detail
