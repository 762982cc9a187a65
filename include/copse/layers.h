#pragma once

// A layer or a cell is a handle to its parameters: copies share them, and it may outlive the set
// that they were added to. Any number of threads may record with one at once.

#include <string>

#include <copse/graph.h>
#include <copse/ops.h>
#include <copse/parameter_set.h>

namespace copse {

struct LinearOptions {
  bool bias = true;
};

/// `weight x + bias`.
class Linear {
 public:
  /// Adds `name.weight`, of shape `[outputs, inputs]`, and `name.bias` to the set. Both start
  /// uniform within `1 / sqrt(inputs)`.
  Linear(ParameterSet& parameters, const std::string& name, Index inputs, Index outputs,
         const LinearOptions& options = {});

  /// From `[..., inputs]` to `[..., outputs]`.
  Expr operator()(Expr x) const;

  Parameter weight;
  Parameter bias;  ///< If the layer has none, this is empty and in no set.
};

/// A table of vectors, of which training updates only those that a batch used.
class Embedding {
 public:
  /// Adds `name.weight`, of shape `[rows, width]`, to the set.
  Embedding(ParameterSet& parameters, const std::string& name, Index rows, Index width,
            const Initializer& initializer = init::uniform(0.05F))
      : weight(parameters.add(name + ".weight", {rows, width}, initializer)) {}

  /// Gives `[width]`. Throws if the row is out of range.
  Expr operator()(Graph& graph, Index row) const { return graph.lookup(weight, row); }
  /// Gives `[rows, width]`. See `Graph::lookup` for all of these.
  template <class = void>
  Expr operator()(Graph& graph, std::span<const Index> rows) const {
    return graph.lookup(weight, rows);
  }
  template <std::size_t Count>
  requires(Count > 1) Expr operator()(Graph& graph, const Index (&rows)[Count]) const {
    return graph.lookup(weight, rows);
  }
  template <class = void>
  Expr operator()(Graph& graph, Expr rows) const {
    return graph.lookup(weight, rows);
  }

  Parameter weight;
};

}  // namespace copse
