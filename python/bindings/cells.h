#pragma once

#include <unordered_map>

#include "python/bindings/structure.h"

namespace copse::python {

/// The traces of one Python function, for each structure of its arguments: a tuple and a dict. It
/// is the base of Python's `Cell`, whose attribute `_function` is that function.
///
/// Graphs keep traces alive, and may drop them without the GIL. So a trace holds no Python object.
class Tracer {
 public:
  Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  /// For a cell of an exported model, which needs no function and takes any structure.
  explicit Tracer(TracedFunction loaded) : loaded_(std::move(loaded)) {}

  /// Records a call, appends its outputs, and returns their structure.
  const std::string& record(Flattened& arguments, std::vector<Expr>& outputs);
  /// `keywords` may be null.
  nb::object call(nb::handle arguments, nb::handle keywords);
  /// The cell as a method of that object.
  nb::object bound_to(nb::handle instance);

  const std::optional<TracedFunction>& loaded() const { return loaded_; }
  /// For each structure that has been traced, its arguments with a `CellInputType` for each value.
  nb::list signatures() const;
  nb::object function() const { return nb::find(*this).attr("_function"); }

 private:
  struct Entry {
    Entry(const Tracer& tracer, const std::string& structure);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    TracedFunction traces;
    std::string results;  ///< Their structure. Empty until it has been traced.
    std::vector<std::vector<TensorType>> seen;  ///< The types of its inputs in each trace.
    GraphState* caller = nullptr;               ///< Of the call that is being made.
  };
  struct Scratch {
    Flattened arguments;
    std::vector<Expr> outputs;
  };

  std::optional<TracedFunction> loaded_;
  std::unordered_map<std::string, Entry> entries_;
  std::pair<const std::string, Entry>* latest_ = nullptr;
  std::unique_ptr<Scratch> scratch_;  // Null while a call has it.
  /// What `Cell._bind` gave, by the object's address. While a method lives, so does its object.
  std::unordered_map<PyObject*, nb::weakref> methods_;
};

/// A Python function with arguments of that structure. It must not outlive the function.
TracedFunction function_to_export(nb::handle function, const std::string& structure);

}  // namespace copse::python
