#pragma once

// A *literal* is an int64 scalar that is an input of the graph, so that its value is known while
// recording. An op can then hold that value as data, which is far quicker than reading an operand.

#include <cstring>
#include <optional>

#include "ops/recording/record.h"

namespace copse::detail {

/// In a tape for tracing, whose inputs are placeholders, this says what the calls' inputs are.
inline bool is_literal(const Tape& tape, NodeId node, bool is_tracing) {
  const Signature& signature = tape.signature_of(node);
  return signature.op == Op::input && signature.host_known && is_fixed(signature.type) &&
         tape.types.shape(signature.type).rank() == 0 &&
         (!is_tracing || tape.nodes.data(node) != 0);
}

/// Not while tracing.
inline Index literal_value(const Tape& tape, NodeId node) {
  Index value = 0;
  std::memcpy(&value, &tape.inputs.floats()[tape.nodes.data(node)], sizeof value);
  return value;
}

/// `record(the value of x)`, if that is a literal from 0 up to `limit`. It must record one node,
/// whose only data is that value. While tracing, each call of the cell will fill in its own.
std::optional<Expr> record_with_literal(const Argument& x, Index limit, const auto& record) {
  const bool is_tracing = x.recorder.is_tracing();
  if (!is_literal(x.tape(), x.node, is_tracing)) return std::nullopt;
  const Index value = is_tracing ? 0 : literal_value(x.tape(), x.node);
  if (value < 0 || value >= limit) return std::nullopt;
  const Expr result = record(value);
  if (is_tracing) {
    x.recorder.literal_uses().push_back({Recorder::node_of(result), x.node, narrow(limit)});
  }
  return result;
}

}  // namespace copse::detail
