#pragma once

// A cell's arguments and results may be nested. They are taken apart into a flat list of values,
// which is what the library sees, and a *structure*: a short text from which they can be rebuilt.
//
//   ((h, c), 7, True)   ==>   "((xx)xT)"  and  h, c, 7
//
// Values, numbers and arrays are each `x`. None, booleans and strings are part of the structure.

#include "python/bindings/graph.h"

namespace copse::python {

struct Flattened {
  /// It may run Python code.
  void add(nb::handle object, int depth = 0);
  void clear();
  /// Appends the values, after recording those that are not yet on the graph.
  void record(Graph& graph, std::vector<Expr>& values) const;

  std::string structure;
  std::vector<std::variant<Handle, Index, Tensor>> leaves;
};

/// The object with that structure and those values.
nb::object rebuild(std::string_view structure, const std::shared_ptr<GraphState>& graph,
                   std::span<const Expr> values);

}  // namespace copse::python
