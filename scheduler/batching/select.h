#pragma once

// Select: finds the nodes that a round must compute, in one sweep backward over the tape.
//
//   #0 = input            wanted: #3        live:   #0 #1 #3
//   #1 = linear(W, #0)                      ranks:  linear(W) 0, linear(V) 1
//   #2 = tanh(#1)                  ==>
//   #3 = linear(V, #1)

#include "runtime/tape/tape.h"
#include "scheduler/batching/buckets.h"
#include "scheduler/batching/live_nodes.h"
#include "scheduler/batching/product_graph.h"

namespace copse::detail {

struct Selection {
  /// For a new tape.
  void clear() {
    nodes.clear();
    products.clear();
  }

  LiveNodes nodes;
  ProductGraph products;
};

/// Selects the ancestors of `outputs` that are in none of the `earlier` rounds' buckets.
void select_nodes(const Tape& tape, std::span<const NodeId> outputs, const Buckets& earlier,
                  Selection& selection);

}  // namespace copse::detail
