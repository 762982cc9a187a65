#pragma once

// Prints and verifies what the passes over nodes make. The rest is in runtime/ir.

#include <string>

#include "scheduler/batching/bucket.h"

namespace copse::detail {

/// A line for each node.
std::string print_tape(const Tape& tape);
/// The live nodes, and the rank of each product.
std::string print_selection(const Tape& tape, const Selection& selection);
/// A line for each bucket, in order, with its nodes row by row. Nodes that share a row are joined
/// by `=`.
std::string print_buckets(const Tape& tape, const LiveNodes& live, const Buckets& buckets,
                          const Schedule& schedule);

// These throw `std::logic_error`, naming the node at fault.

/// Checks that the outputs and the operands of live nodes are all either live or `earlier`, and not
/// both.
void verify_selection(std::span<const NodeId> outputs, const Buckets& earlier,
                      const LiveNodes& live);
/// Checks that each live node is in a bucket of its signature that comes after its operands', and
/// that only identical nodes share a row.
void verify_buckets(const Tape& tape, const LiveNodes& live, const Buckets& buckets,
                    const Schedule& schedule);

}  // namespace copse::detail
