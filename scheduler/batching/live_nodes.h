#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/tape/node_list.h"

namespace copse::detail {

/// The nodes that a round must compute: the ancestors of its outputs that no earlier round has.
///
/// Those recorded since the last round are held as a range with gaps, and older ones as a list. So
/// a loop that reads a value in each iteration does not sweep over its whole past each time.
class LiveNodes {
 public:
  /// Bits that flow from each node to all its ancestors. The top one says that a node is live.
  using Tags = std::uint64_t;

  /// Finds the ancestors of `outputs`, stopping at nodes for which `placed` holds. It holds for
  /// none from `first_new` on. For each live node, last to first, it calls `tag(the node's
  /// signature, its descendants' tags)` for the tags to add.
  template <class Placed, class Tag>
  void find(const NodeList& nodes, std::span<const NodeId> outputs, NodeId first_new,
            const Placed& placed, const Tag& tag) {
    reset();
    nodes_ = &nodes;
    tags_.resize(nodes.size());
    if (outputs.empty()) return;

    first_ = first_new;
    end_ = std::max(std::ranges::max(outputs) + 1, first_new);
    NodeId first = end_;
    Tags* const tags_of = tags_.data();  // A local, which the compiler need not load again.
    const auto want = [&](NodeId id, Tags tags) {
      if (id >= first_new) {
        // Of the plain numbers, since `std::min` of ids goes through memory.
        first = NodeId(std::min(first.index(), id.index()));
      } else if (placed(id)) {
        return;
      } else if (tags_of[id.index()] == 0) {
        add_unvisited(id);
      }
      tags_of[id.index()] |= tags;
    };
    const auto visit = [&](NodeId id) {
      const Tags own = tags_of[id.index()];
      const Tags tags = own | tag(nodes[id].signature, own & ~kLive);
      for (const NodeId operand : nodes.operands(id)) want(operand, tags);
    };
    for (const NodeId output : outputs) want(output, kLive);
    for (NodeId id = end_; id > first;) {
      if (tags_of[(--id).index()] != 0) visit(id);
    }
    first_ = first;
    while (!unvisited_.empty()) {
      older_.push_back(unvisited_.front());
      std::ranges::pop_heap(unvisited_);
      unvisited_.pop_back();
      visit(older_.back());
    }
    std::ranges::reverse(older_);
  }

  /// For a new tape.
  void clear() {
    tags_.clear();
    forget();
  }

  /// Passes index their arrays by position. Positions follow the tape's order, and include the
  /// gaps.
  std::uint32_t size() const { return older() + (end_ - first_); }
  NodeId node(std::uint32_t i) const { return i < older() ? older_[i] : first_ + (i - older()); }
  bool is_live(std::uint32_t i) const { return tags_[node(i)] != 0; }
  SignatureId signature(std::uint32_t i) const { return (*nodes_)[node(i)].signature; }
  /// `kNone` if the node is not live.
  std::uint32_t position(NodeId id) const {
    if (tags_[id] == 0) return kNone;
    return id >= first_ ? older() + (id - first_)
                        : narrow(std::ranges::lower_bound(older_, id) - older_.begin());
  }

  /// Calls `visit` with the position of each live node, in order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const std::span tags(tags_.data() + first_.index(), end_ - first_);
    for (std::uint32_t i = 0, listed = older(); i < listed + tags.size(); ++i) {
      if (i < listed || tags[i - listed] != 0) visit(i);
    }
  }
  /// Calls `visit` with the position of each live operand of a node.
  template <class Visit>
  void for_operands(std::uint32_t i, const Visit& visit) const {
    for (const NodeId operand : nodes_->operands(node(i))) {
      if (tags_[operand] != 0) visit(position(operand));
    }
  }

 private:
  static constexpr Tags kLive = Tags{1} << 63U;

  std::uint32_t older() const { return narrow(older_.size()); }
  [[gnu::noinline]] void add_unvisited(NodeId id) {
    unvisited_.push_back(id);
    std::ranges::push_heap(unvisited_);
  }
  /// Zeroes only the tags that the last round set, even if it threw halfway.
  void reset() {
    std::fill(tags_.begin() + first_.index(), tags_.begin() + end_.index(), 0);
    for (const NodeId id : older_) tags_[id] = 0;
    for (const NodeId id : unvisited_) tags_[id] = 0;
    forget();
  }
  void forget() {
    older_.clear();
    unvisited_.clear();
    first_ = end_ = NodeId(0);
  }

  const NodeList* nodes_ = nullptr;
  IdVector<NodeId, Tags> tags_;  // Zero for a node that is not live.
  NodeId first_{0}, end_{0};
  std::vector<NodeId> older_;
  std::vector<NodeId> unvisited_;  // A heap of the older nodes whose operands are still to be seen.
};

}  // namespace copse::detail
