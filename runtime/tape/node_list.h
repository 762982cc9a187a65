#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "runtime/tape/signature.h"

namespace copse::detail {

struct Node {
  SignatureId signature;
  TypeId type;
  std::uint32_t first_argument;
  std::uint32_t operand_count;
};

/// Recorded operations as flat arrays, in topological order. A node's arguments are its operands,
/// followed by its data: the words, such as a label, that vary between nodes of one signature.
/// Unless its type is fixed, the extent of its `ValueType` comes before them.
class NodeList {
 public:
  template <class Operands = std::span<const NodeId>, class Data = std::span<const std::uint32_t>>
  [[gnu::always_inline]] NodeId append(Interned interned, const Operands& operands,
                                       const Data& data = {}) {
    const std::size_t first = arguments_.size();
    const std::size_t count = operands.size() + data.size();
    if (first + count + size() > kMaxSize) reject_size();
    NodeId* next = std::ranges::copy(operands, arguments_.extend(count)).out;
    for (const auto word : data) *next++ = NodeId(word);
    nodes_.push_back({interned.signature, interned.type, narrow(first), narrow(operands.size())});
    return nodes_.last_id();
  }
  /// Call it just before appending a node whose type is not fixed.
  void prefix_extent(std::uint32_t extent) { arguments_.push_back(NodeId(extent)); }
  /// Appends `count` nodes of one type, whose signatures follow each other from `first` on. They
  /// all have the one `operand`. Returns the first.
  NodeId append_each(Interned first, NodeId operand, std::size_t count) {
    const std::uint32_t argument = narrow(arguments_.size());
    if (argument + count + size() > kMaxSize) reject_size();
    arguments_.push_back(operand);
    const NodeId id = end_id();
    for (Node& node : std::span(nodes_.extend(count), count)) {
      node = {first.signature, first.type, argument, 1};
      ++first.signature;
    }
    return id;
  }
  void clear() {
    nodes_.clear();
    arguments_.clear();
  }

  std::size_t size() const { return nodes_.size(); }
  NodeId end_id() const { return nodes_.end_id(); }
  IdRange<NodeId> ids() const { return nodes_.ids(); }
  const Node& operator[](NodeId id) const { return nodes_[id]; }

  ValueType type(NodeId id) const {
    const Node& node = nodes_[id];
    return {node.type, is_fixed(node.type) ? 0 : arguments_[node.first_argument - 1].index()};
  }
  std::span<const NodeId> operands(NodeId id) const {
    return {arguments_.data() + nodes_[id].first_argument, nodes_[id].operand_count};
  }
  /// The ids that were appended in place of a node's data.
  std::span<const NodeId> after_operands(NodeId id, std::size_t count) const {
    return {operands(id).data() + nodes_[id].operand_count, count};
  }
  /// One word of a node's data. Its signature says how many there are.
  std::uint32_t data(NodeId id, std::size_t word = 0) const {
    return arguments_[nodes_[id].first_argument + nodes_[id].operand_count + word].index();
  }

  /// Of nodes and arguments together. The passes make a small multiple, and count in 32 bits.
  static constexpr std::size_t kMaxSize = std::size_t{1} << 28U;
  [[noreturn]] static void reject_size();

 private:
  IdArray<NodeId, Node> nodes_;
  FlatArray<NodeId> arguments_;  // Data words too, so that a node's arguments are in one place.
};

}  // namespace copse::detail
