#pragma once

// A cell's arguments and results may be nested. They are taken apart into a flat list of values,
// which is what the library sees, and a *structure*: a short text from which they can be rebuilt.
//
//   ((h, c), 7, True)   ==>   "((xx)xT)"  and  h, c, 7
//
// Values, numbers and arrays are each `x`. None, booleans and strings are part of the structure.

#include "python/bindings/graph.h"

namespace copse::python {

class Flattened {
 public:
  /// It may run Python code. It throws for a value of another graph than the earlier ones.
  void add(nb::handle object, int depth = 0);
  void add(Expr value) { values_.push_back(value); }
  /// Ends a call's structure. `keywords` may be null.
  void end_call(nb::handle keywords);
  /// Forgets all but the graph.
  void clear();
  bool has_constants() const { return !indices_.empty() || !arrays_.empty(); }
  std::size_t size() const { return values_.size(); }
  /// Records the numbers and arrays on the graph, and returns all values.
  std::span<const Expr> record();

  std::string structure;
  GraphRef graph;  ///< That of its values. Null while it has none.

 private:
  void add_items(nb::handle tuple, int depth);
  void add_other(nb::handle object, int depth);
  template <class Constant>
  void add_constant(std::vector<std::pair<std::size_t, Constant>>& list, Constant constant);

  std::vector<Expr> values_;
  // What is still to be recorded, by its place among the values.
  std::vector<std::pair<std::size_t, Index>> indices_;
  std::vector<std::pair<std::size_t, Tensor>> arrays_;
};

/// How the structure of a call, which is a tuple and a dict, ends if the dict is empty.
inline constexpr std::string_view kNoKeywords = "{))";

/// Whether a call has no keywords, and only values in tuples and lists.
bool has_only_values(std::string_view structure);

/// The object with that structure and those values.
nb::object rebuild(std::string_view structure, const GraphRef& graph, std::span<const Expr> values);
nb::object rebuild(std::string_view structure, std::span<const CellInputType> types);

}  // namespace copse::python
