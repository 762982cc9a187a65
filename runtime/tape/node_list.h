#pragma once

#include <cstdint>
#include <span>

#include <copse/dtype.h>

#include "runtime/support/flat_array.h"

namespace copse::detail {

using NodeId = std::uint32_t;
using SignatureId = std::uint32_t;
using ParameterId = std::uint32_t;

/// The absence of any of the 32-bit ids.
constexpr std::uint32_t kNone = UINT32_MAX;

/// A size or position as a 32-bit id. The tape bounds every count that passes through here.
constexpr std::uint32_t narrow(std::size_t n) { return static_cast<std::uint32_t>(n); }

/// A shape's number on its tape, above a dtype in the low bits.
using TypeId = std::uint32_t;
constexpr std::uint32_t kDTypeBits = 3;

constexpr DType dtype_of(TypeId type) { return static_cast<DType>(type % (1U << kDTypeBits)); }
constexpr TypeId with_dtype(TypeId type, DType dtype) {
  return type >> kDTypeBits << kDTypeBits | static_cast<TypeId>(dtype);
}

struct Node {
  SignatureId signature;
  TypeId type;
  std::uint32_t first_argument;
  std::uint32_t operand_count;
};

/// A graph as flat arrays, in topological order. A node's arguments are its operands, then its
/// data: the words, such as a label, that vary between nodes of one signature.
struct NodeList {
  FlatArray<Node> nodes;
  FlatArray<std::uint32_t> arguments;

  NodeId size() const { return narrow(nodes.size()); }
  const Node& operator[](NodeId id) const { return nodes[id]; }

  std::span<const NodeId> operands(NodeId id) const {
    return {arguments.data() + nodes[id].first_argument, nodes[id].operand_count};
  }
  const std::uint32_t* data(NodeId id) const {
    return arguments.data() + nodes[id].first_argument + nodes[id].operand_count;
  }

  void clear() {
    nodes.clear();
    arguments.clear();
  }
};

}  // namespace copse::detail
