#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/tape/recorder.h"

namespace copse::detail {

/// The nodes that one evaluation must add to those of earlier ones.
///
/// Those recorded since the last round are a range, with gaps. Older ones are listed, so that a
/// loop which reads as it goes does not sweep its whole past each time.
class Round {
 public:
  /// Bits that flow from each node to all its ancestors. The top one is the round's own.
  using Tags = std::uint64_t;

  explicit Round(const Tape& tape) : tape_(tape) {}

  /// Empties the selection, which must be done before each `select`.
  void reset() {
    std::fill(tags_.begin() + first_, tags_.begin() + end_, 0);
    for (const NodeId id : older_) tags_[id] = 0;
    for (const NodeId id : unvisited_) tags_[id] = 0;
    forget_selection();
  }

  /// Selects the ancestors of `outputs`, stopping at nodes for which `placed` holds. It holds for
  /// none from `first_new` on. For each, last to first, it calls `tag(signature, its descendants'
  /// tags)` for the tags to add.
  template <class Placed, class Tag>
  void select(std::span<const NodeId> outputs, NodeId first_new, const Placed& placed,
              const Tag& tag) {
    const NodeList& nodes = tape_.nodes();
    tags_.resize(nodes.size());
    if (outputs.empty()) return;

    first_ = first_new;
    end_ = std::max(std::ranges::max(outputs) + 1, first_new);
    NodeId first = end_;
    Tags* const tags_of = tags_.data();
    const auto want = [&](NodeId id, Tags tags) {
      if (id >= first_new) {
        first = std::min(first, id);
      } else if (placed(id)) {
        return;
      } else if (tags_of[id] == 0) {
        add_unvisited(id);
      }
      tags_of[id] |= tags;
    };
    const auto visit = [&](NodeId id) {
      const Tags tags = tags_of[id] | tag(nodes[id].signature, tags_of[id] & ~kSelected);
      for (const NodeId operand : nodes.operands(id)) want(operand, tags);
    };
    for (const NodeId output : outputs) want(output, kSelected);
    for (NodeId id = end_; id-- > first;) {
      if (tags_of[id] != 0) visit(id);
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

  void clear() {
    tags_.clear();
    forget_selection();
  }

  const Tape& tape() const { return tape_; }
  std::span<const Signature> signatures() const { return tape_.signatures(); }

  /// Within a round, nodes go by position, in their order. Not all positions are selected.
  std::uint32_t size() const { return older() + end_ - first_; }
  NodeId node(std::uint32_t i) const { return i < older() ? older_[i] : first_ + i - older(); }
  bool selected(std::uint32_t i) const { return tags_[node(i)] != 0; }
  SignatureId signature(std::uint32_t i) const { return tape_.nodes()[node(i)].signature; }
  /// `kNone` if it is not selected.
  std::uint32_t position(NodeId id) const {
    if (tags_[id] == 0) return kNone;
    return id >= first_ ? older() + id - first_
                        : narrow(std::ranges::lower_bound(older_, id) - older_.begin());
  }

  /// Calls `visit` with each selected position, in order.
  template <class Visit>
  void for_nodes(const Visit& visit) const {
    const std::span tags(tags_.data() + first_, end_ - first_);
    for (std::uint32_t i = 0, listed = older(); i < listed + tags.size(); ++i) {
      if (i < listed || tags[i - listed] != 0) visit(i);
    }
  }
  /// Calls `visit` with the position of each operand that is in this round.
  template <class Visit>
  void for_operands(std::uint32_t i, const Visit& visit) const {
    for (const NodeId operand : tape_.nodes().operands(node(i))) {
      if (tags_[operand] != 0) visit(position(operand));
    }
  }

 private:
  static constexpr Tags kSelected = Tags{1} << 63U;

  std::uint32_t older() const { return narrow(older_.size()); }
  [[gnu::noinline]] void add_unvisited(NodeId id) {
    unvisited_.push_back(id);
    std::ranges::push_heap(unvisited_);
  }
  void forget_selection() {
    older_.clear();
    unvisited_.clear();
    first_ = end_ = 0;
  }

  const Tape& tape_;
  std::vector<Tags> tags_;  // Per recorded node; zero outside the round.
  NodeId first_ = 0, end_ = 0;
  std::vector<NodeId> older_;
  std::vector<NodeId> unvisited_;  // A heap of older ones.
};

}  // namespace copse::detail
