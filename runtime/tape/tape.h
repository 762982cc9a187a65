#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "runtime/ir/executable.h"
#include "runtime/tape/inputs.h"
#include "runtime/tape/node_list.h"
#include "runtime/tape/provenance.h"

namespace copse::detail {

/// What a `Graph` has recorded, and so the input of the passes. It is plain data: `Recorder` fills
/// it for users' code, and a test can fill it by hand.
struct Tape {
  NodeList nodes;
  SignatureTable signatures;
  TypeTable types;
  /// A parameter has a further entry for each time that it was changed or frozen between uses.
  IdVector<ParameterId, BoundParameter> parameters;
  Inputs inputs;
  std::vector<StoredValue> stored;  ///< What the `Op::stored` nodes stand for.
  Provenance provenance;
  /// Whether some node is an `Op::lookup_computed` in a table that learns.
  bool has_computed_lookups = false;

  /// Drops the nodes from a region's start on, and what only they refer to. It keeps its memory.
  void truncate(Region first_dropped);

  const Signature& signature_of(NodeId node) const { return signatures[nodes[node].signature]; }
  Shape shape_of(NodeId node) const { return types.shape(nodes.type(node)); }
  TensorType type_of(NodeId node) const { return types[nodes.type(node)]; }
  /// The op that the user wrote to get a node.
  const char* written_op(NodeId node) const {
    const char* composite = provenance.op_around(node);
    return composite != nullptr ? composite
                                : name_of(signature_of(node).op, signature_of(node).attributes);
  }
  /// The floats that a node's value takes, and the rows of an instruction that those are in.
  std::uint32_t floats_of(NodeId node) const { return types.floats(nodes.type(node)); }
  std::uint32_t rows_of(NodeId node) const { return TypeTable::rows(nodes.type(node)); }
  /// A node's operands as the user sees them, with those that it never reads.
  std::span<const NodeId> given_operands(NodeId node) const {
    const Signature& signature = signature_of(node);
    const std::uint32_t count = signature.given_operands;
    if (count == 0) return nodes.operands(node);
    return nodes.after_operands(node, signature.call_words + count).last(count);
  }
  /// Valid until something more is recorded.
  Bindings bindings() const { return {inputs.floats(), parameters, stored}; }

  /// Whether an observer of the backward pass needs to see each node of a signature on its own.
  bool has_observed_uses(const Signature& signature) const {
    const auto observed = [&](ParameterId id) {
      return id != kNone && parameters[id].has_observed_uses();
    };
    return observed(signature.parameter) ||
           std::ranges::any_of(signature.cell_parameters, observed);
  }
};

}  // namespace copse::detail
