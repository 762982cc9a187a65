#pragma once

// The directed message passing network of Chemprop (Yang et al. 2019), written for one molecule.

#include <vector>

#include <copse/copse.h>

#include "samples/molecules/molecule.h"

namespace molecules {

class Model {
 public:
  /// States of size `hidden` travel `depth` bonds.
  Model(copse::ParameterSet& parameters, Index hidden, Index depth)
      : depth_(depth),
        input_(parameters, "input", kAtomFeatures + kBondFeatures, hidden, {.bias = false}),
        message_(parameters, "message", hidden, hidden, {.bias = false}),
        output_(parameters, "output", kAtomFeatures + hidden, hidden),
        head_(parameters, "head", hidden, hidden),
        regressor_(parameters, "regressor", hidden, 1) {}

  /// The prediction, of shape `[1]`.
  copse::Expr operator()(copse::Graph& graph, const Molecule& molecule,
                         double dropout_rate = 0) const {
    using copse::Expr;
    const Index atom_count = molecule.atom_count(), edge_count = molecule.edge_count();
    const Expr atoms = graph.input(molecule.atoms, {atom_count, kAtomFeatures});
    const Expr edges = graph.input(molecule.edges, {edge_count, kBondFeatures});
    const Expr sources = graph.indices(molecule.sources);
    const Expr targets = graph.indices(molecule.targets);
    const Expr reverses = graph.indices(reversed_edges(edge_count));
    const auto activate = [&](Expr x) { return dropout(relu(x), dropout_rate); };

    // Each edge has a state. It hears from the edges into its source, except its own reverse.
    const Expr first = input_(cat(index_select(atoms, 0, sources), edges, 1));
    Expr states = relu(first);
    for (Index step = 1; step < depth_; ++step) {
      const Expr incoming = segment_sum(states, 0, targets, atom_count);
      const Expr heard = index_select(incoming, 0, sources) - index_select(states, 0, reverses);
      states = activate(first + message_(heard));
    }

    const Expr incoming = segment_sum(states, 0, targets, atom_count);
    const Expr fingerprint = mean(activate(output_(cat(atoms, incoming, 1))), 0);
    return regressor_(activate(head_(fingerprint)));
  }

 private:
  static std::vector<Index> reversed_edges(Index count) {
    std::vector<Index> edges(count);
    for (Index i = 0; i < count; ++i) edges[i] = i ^ 1;
    return edges;
  }

  Index depth_;
  copse::Linear input_, message_, output_, head_, regressor_;
};

}  // namespace molecules
