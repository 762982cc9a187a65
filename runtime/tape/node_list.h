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
    make_room(operands.size() + data.size() + 1);
    return append_within_room(interned, operands, data);
  }
  /// Whether so many more nodes and arguments together need no allocation, and pass no limit.
  bool has_room(std::size_t count) const { return count <= room_; }
  template <class Operands, class Data = std::span<const std::uint32_t>>
  [[gnu::always_inline]] NodeId append_within_room(Interned interned, const Operands& operands,
                                                   const Data& data = {}) {
    const std::uint32_t first = narrow(arguments_.size());
    const NodeId id = end_id();
    room_ -= operands.size() + data.size() + 1;
    NodeId* next = arguments_.extend_within_room(operands.size() + data.size());
    *nodes_.extend_within_room(1) = {interned.signature, interned.type, first,
                                     narrow(operands.size())};
    for (const NodeId operand : operands) *next++ = operand;
    for (const auto word : data) *next++ = NodeId(word);
    return id;
  }
  /// Call it just before appending a node whose type is not fixed.
  void prefix_extent(std::uint32_t extent) {
    make_room(1);
    --room_;
    *arguments_.extend_within_room(1) = NodeId(extent);
  }
  /// Appends `count` nodes of one type, whose signatures follow each other from `first` on. They
  /// all have the one `operand`. Returns the first.
  NodeId append_each(Interned first, NodeId operand, std::size_t count) {
    const std::uint32_t argument = narrow(arguments_.size());
    make_room(count + 1);
    room_ -= count + 1;
    *arguments_.extend_within_room(1) = operand;
    const NodeId id = end_id();
    for (Node& node : std::span(nodes_.extend_within_room(count), count)) {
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
  /// So many words after the last argument may be read, for comparing several at once.
  static constexpr std::size_t kPadding = 3;

 private:
  void make_room(std::size_t count) {
    if (!has_room(count)) [[unlikely]] {
      grow(count);
    }
  }
  void grow(std::size_t count);

  std::size_t room_ = 0;
  IdArray<NodeId, Node> nodes_;
  FlatArray<NodeId> arguments_;  // Data words too, so that a node's arguments are in one place.
};

}  // namespace copse::detail
