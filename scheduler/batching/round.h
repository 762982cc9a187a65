#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/tape.h"

namespace copse::detail {

/// The nodes that one evaluation must add to those of earlier ones.
class Round {
 public:
  /// Bits that flow from each node to all its ancestors. The top one is the round's own.
  using Tags = std::uint64_t;

  explicit Round(const Tape& tape) : tape_(tape) {}

  /// Empties the selection, which must be done before each `select`.
  void reset() {
    std::fill(tags_.begin() + first_, tags_.begin() + end_, 0);
    first_ = end_ = 0;
  }

  /// Selects the ancestors of `outputs`, stopping at nodes for which `placed` holds. For each, last
  /// to first, it calls `tag(signature, its descendants' tags)` for the tags to add. Neither may
  /// throw.
  template <class Placed, class Tag>
  void select(std::span<const NodeId> outputs, const Placed& placed, const Tag& tag) {
    const NodeList& nodes = tape_.nodes();
    tags_.resize(nodes.size());
    if (outputs.empty()) return;

    const NodeId end = std::ranges::max(outputs) + 1;
    NodeId first = end;
    Tags* const tags_of = tags_.data();
    const auto want = [&](NodeId id, Tags tags) {
      if (placed(id)) return;
      tags_of[id] |= tags;
      first = std::min(first, id);
    };
    for (const NodeId output : outputs) want(output, kSelected);
    for (NodeId id = end; id-- > first;) {
      if (tags_of[id] == 0) continue;
      const Tags tags = tags_of[id] | tag(nodes[id].signature, tags_of[id] & ~kSelected);
      for (const NodeId operand : nodes.operands(id)) want(operand, tags);
    }
    first_ = first;
    end_ = end;
  }

  void clear() {
    tags_.clear();
    first_ = end_ = 0;
  }

  const Tape& tape() const { return tape_; }
  std::span<const Signature> signatures() const { return tape_.signatures(); }

  /// Within a round, positions count from its first node. Not all of them are selected.
  std::uint32_t size() const { return end_ - first_; }
  NodeId node(std::uint32_t i) const { return first_ + i; }
  bool selected(std::uint32_t i) const { return tags_[node(i)] != 0; }
  SignatureId signature(std::uint32_t i) const { return tape_.nodes()[node(i)].signature; }

  /// Calls `visit` with each selected position, in order.
  template <class Visit>
  void for_nodes(const Visit& visit) const {
    const std::span tags(tags_.data() + first_, size());
    for (std::uint32_t i = 0; i < tags.size(); ++i) {
      if (tags[i] != 0) visit(i);
    }
  }
  /// Calls `visit` with the position of each operand that is in this round.
  template <class Visit>
  void for_operands(std::uint32_t i, const Visit& visit) const {
    for (const NodeId operand : tape_.nodes().operands(node(i))) {
      if (tags_[operand] != 0) visit(operand - first_);
    }
  }

 private:
  static constexpr Tags kSelected = Tags{1} << 63U;

  const Tape& tape_;
  std::vector<Tags> tags_;  // Per recorded node; zero outside the round.
  NodeId first_ = 0, end_ = 0;
};

}  // namespace copse::detail
