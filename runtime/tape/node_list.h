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
  /// Nearly all nodes have at most this many arguments, and one comparison finds room for them.
  static constexpr std::size_t kFewArguments = 8;

  template <class Operands = std::span<const NodeId>, class Data = std::span<const std::uint32_t>>
  [[gnu::always_inline]] NodeId append(Interned interned, const Operands& operands,
                                       const Data& data = {}) {
    const std::size_t arguments = operands.size() + data.size();
    if (arguments > kFewArguments || !has_room()) [[unlikely]] {
      make_room(1, arguments);
    }
    return append_within_room(interned, operands, data);
  }
  /// Whether so many more nodes with few arguments need no allocation, and pass no limit.
  bool has_room(std::size_t count = 1) const { return size() + count - 1 < end_of_room_; }
  /// Makes room for some nodes that have so many arguments together.
  void make_room(std::size_t count, std::size_t arguments);
  template <class Operands, class Data = std::span<const std::uint32_t>>
  [[gnu::always_inline]] NodeId append_within_room(Interned interned, const Operands& operands,
                                                   const Data& data = {}) {
    const std::uint32_t first = narrow(arguments_.size());
    const NodeId id = end_id();
    NodeId* next = arguments_.extend_within_room(operands.size() + data.size());
    *nodes_.extend_within_room(1) = {interned.signature, interned.type, first,
                                     narrow(operands.size())};
    for (const NodeId operand : operands) *next++ = operand;
    for (const auto word : data) *next++ = NodeId(word);
    return id;
  }
  /// Call it just before appending a node whose type is not fixed. It takes the room of a node.
  void prefix_extent(std::uint32_t extent) {
    if (!has_room()) make_room(1, 1);
    --end_of_room_;
    ++sized_count_;
    *arguments_.extend_within_room(1) = NodeId(extent);
  }
  /// Appends `count` nodes of one type, whose signatures follow each other from `first` on. They
  /// all have the one `operand`. It calls `visit(its number among them)` for each.
  template <class Visit>
  [[gnu::always_inline]] void append_each_within_room(Interned first, NodeId operand,
                                                      std::size_t count, const Visit& visit) {
    const std::uint32_t argument = narrow(arguments_.size());
    *arguments_.extend_within_room(1) = operand;
    Node* const added = nodes_.extend_within_room(count);
    for (std::size_t i = 0; i < count; ++i, ++first.signature) {
      added[i] = {first.signature, first.type, argument, 1};
      visit(i);
    }
  }
  /// Drops the nodes from `first` on. It must not share its arguments with the one before it.
  void truncate(NodeId first) {
    if (first < end_id()) {
      arguments_.truncate(nodes_[first].first_argument - (is_fixed(nodes_[first].type) ? 0 : 1));
    }
    nodes_.truncate(first.index());
    end_of_room_ = 0;
  }

  std::size_t size() const { return nodes_.size(); }
  /// How many nodes whose type is not fixed it has ever been given.
  std::size_t sized_count() const { return sized_count_; }
  NodeId end_id() const { return nodes_.end_id(); }
  IdRange<NodeId> ids() const { return nodes_.ids(); }
  const Node& operator[](NodeId id) const { return nodes_[id]; }

  /// For loops that keep these in registers: all nodes, and the arguments that they point to.
  const Node* data() const { return nodes_.data(); }
  const NodeId* arguments() const { return arguments_.data(); }
  std::size_t argument_count() const { return arguments_.size(); }
  /// How many arguments a node and all after it have.
  std::size_t arguments_from(NodeId id) const {
    return arguments_.size() - nodes_[id].first_argument;
  }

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
  /// So many nodes and arguments after the last may be read, for comparing several at once.
  static constexpr std::size_t kPadding = 3;

 private:
  std::size_t end_of_room_ = 0;  // The size that nodes with few arguments may bring it to.
  std::size_t sized_count_ = 0;
  IdArray<NodeId, Node> nodes_;
  FlatArray<NodeId> arguments_;  // Data words too, so that a node's arguments are in one place.
};

}  // namespace copse::detail
