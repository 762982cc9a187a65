#pragma once

// Select: finds the nodes that a round must compute, in one sweep backward over the tape.
//
//   #0 = input            wanted: #3        live:   #0 #1 #3
//   #1 = linear(W, #0)                      ranks:  linear(W) 0, linear(V) 1
//   #2 = tanh(#1)                  ==>
//   #3 = linear(V, #1)
//
// It passes over the inside of each cell that it finds, and later passes see the cell as one unit.

#include "runtime/tape/tape.h"
#include "scheduler/batching/buckets.h"
#include "scheduler/batching/live_nodes.h"
#include "scheduler/batching/product_graph.h"

namespace copse::detail {

struct Selection {
  /// What was learned is forgotten once it has more cuts, cells or programs than this.
  static constexpr std::size_t kMostLearned = 512;

  /// Readies it for a new tape. Only here may the library forget its programs, since the old tape's
  /// code points to them. Returns whether it did.
  bool clear();

  LiveNodes nodes;
  ProductGraph products;
  /// How many of the nodes an earlier round has computed already, inside a cell.
  Index recomputed_ops = 0;
  // What finds the cells among them.
  RunFinder runs;
  Cutter cutter;
  CellLibrary library;

  // The sweep's scratch.

  /// Not `std::uint64_t`, a store of which might change any size for all the compiler knows.
  using Tags = unsigned long long;
  /// For a live node that is yet to be visited: a mark, and the products that depend on it. Zero
  /// for any other, and so for all once a sweep has finished.
  IdVector<NodeId, Tags> tags;
  bool was_interrupted = false;
  std::vector<NodeId> unvisited;  ///< A heap of the live nodes from before the last round.
};

/// Selects the ancestors of `outputs` that are in none of the `earlier` rounds' buckets.
void select_nodes(const Tape& tape, std::span<const NodeId> outputs, const Buckets& earlier,
                  const PassOptions& options, Selection& selection);

}  // namespace copse::detail
