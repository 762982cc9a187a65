#pragma once

#include <unordered_map>

#include "python/bindings/structure.h"

namespace copse::python {

/// The traces of one Python function, for each structure of its arguments: a tuple and a dict.
///
/// Graphs keep traces alive, and may drop them without the GIL. So a trace holds no Python object,
/// and each call passes the function in.
class Tracer {
 public:
  Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  /// For a cell of an exported model, which needs no function and takes any structure.
  explicit Tracer(TracedFunction loaded) : loaded_(std::move(loaded)) {}

  /// Records a call, appends its outputs, and returns their structure.
  const std::string& record(nb::handle function, const std::shared_ptr<GraphState>& graph,
                            const std::string& structure, std::span<const Expr> inputs,
                            std::vector<Expr>& outputs);
  nb::object call(nb::handle function, const nb::tuple& arguments, const nb::dict& keywords);

  const std::optional<TracedFunction>& loaded() const { return loaded_; }
  /// The function as it was last called, with the input types that it has had in that structure.
  /// The result must not outlive the function.
  CellToExport to_export(nb::handle function) const;

 private:
  struct Entry {
    explicit Entry(const std::string& structure);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    TracedFunction traces;
    std::string results;  ///< Their structure. Empty until it has been traced.
    std::vector<std::vector<TensorType>> seen;  ///< The types of its inputs in each trace.
    // Of the call that is being made.
    nb::handle function;
    GraphState* caller = nullptr;
  };

  std::optional<TracedFunction> loaded_;
  std::unordered_map<std::string, Entry> entries_;
  std::pair<const std::string, Entry>* latest_ = nullptr;
};

/// A Python function with arguments of that structure. It must not outlive the function.
TracedFunction function_to_export(nb::handle function, const std::string& structure);

}  // namespace copse::python
