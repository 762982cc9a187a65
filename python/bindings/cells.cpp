#include "python/bindings/cells.h"

#include <algorithm>

namespace copse::python {
namespace {

/// The graph of a trace, for as long as that lasts. The caller's own graph is then out of bounds.
class TraceScope {
 public:
  TraceScope(Graph& graph, GraphState* caller) {
    if (caller != nullptr && caller->is(graph)) {  // It is inlined in an outer trace.
      state_ = caller->shared_from_this();
      return;
    }
    if (caller != nullptr) {
      busy_.emplace(*caller,
                    "a cell's function must not use an Expr or a Graph from outside; pass the "
                    "value as an argument");
    }
    state_ = std::make_shared<GraphState>(graph);
    owns_state_ = true;
  }
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope() {
    if (owns_state_) state_->close();
  }

  const std::shared_ptr<GraphState>& state() const { return state_; }

 private:
  std::optional<GraphState::Busy> busy_;
  std::shared_ptr<GraphState> state_;
  bool owns_state_ = false;
};

/// An extent that was not the same in all traces varies. Those that always agreed share a number.
std::vector<CellInputType> generalise(const std::vector<std::vector<TensorType>>& seen) {
  std::vector<CellInputType> types;
  std::vector<std::vector<Index>> histories;
  for (std::size_t input = 0; input < seen.front().size(); ++input) {
    const auto& [shape, dtype] = seen.front()[input];
    CellInputType& type = types.emplace_back(CellInputType{{}, dtype});
    for (const auto& trace : seen) {
      if (trace[input].dtype == dtype && trace[input].shape.rank() == shape.rank()) continue;
      throw Error(
          "it has had inputs of several dtypes or ranks; say which to export with `with_inputs`");
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      std::vector<Index> history;
      history.reserve(seen.size());
      for (const auto& trace : seen) history.push_back(trace[input].shape[axis]);
      auto found = std::ranges::find(histories, history);
      const bool varies = std::ranges::count(history, shape[axis]) < std::ssize(history);
      if (varies && found == histories.end()) found = histories.insert(found, history);
      type.shape.push_back(varies ? histories.begin() - found - 1 : shape[axis]);
    }
  }
  return types;
}

/// Calls a Python function on the inputs of a trace. It stores the structure of its results.
std::vector<Expr> run_on_trace(nb::handle function, const std::string& structure,
                               std::span<const Expr> inputs, GraphState* caller,
                               std::string& results) {
  const TraceScope scope(inputs.front().graph(), caller);
  const nb::tuple given(rebuild(structure, scope.state(), inputs));
  const nb::object keywords = given[1];
  Flattened flat;
  flat.add(call_python(function, nb::tuple(given[0]), keywords));
  if (!results.empty() && results != flat.structure) {
    throw Error(
        "cell: what its function returns must have one structure, whatever the shapes of its "
        "inputs");
  }
  std::vector<Expr> outputs;
  for (const auto& leaf : flat.leaves) {
    const auto* value = std::get_if<Handle>(&leaf);
    if (value == nullptr)
      throw Error("cell: its function must return values, but returned a number or an array");
    if (value->state != scope.state())
      throw Error("cell: its function returned an Expr from outside");
    outputs.push_back(value->get());
  }
  if (results.empty()) results = flat.structure;
  return outputs;
}

}  // namespace

Tracer::Entry::Entry(const std::string& structure)
    : traces([this, structure](std::span<const Expr> inputs) {
        constexpr std::size_t kMostSeen = 1024;
        // Other threads may make calls while the function runs, and this one may trace twice.
        const auto call = std::pair(function, caller);
        std::vector<Expr> outputs =
            run_on_trace(call.first, structure, inputs, call.second, results);
        std::tie(function, caller) = call;
        if (seen.size() < kMostSeen) {
          std::vector<TensorType>& types = seen.emplace_back();
          for (const Expr input : inputs) types.push_back({input.shape(), input.dtype()});
        }
        return outputs;
      }) {}

const std::string& Tracer::record(nb::handle function, const std::shared_ptr<GraphState>& graph,
                                  const std::string& structure, std::span<const Expr> inputs,
                                  std::vector<Expr>& outputs) {
  if (latest_ == nullptr || latest_->first != structure)
    latest_ = &*entries_.try_emplace(structure, structure).first;
  Entry& entry = latest_->second;
  entry.function = function;
  entry.caller = graph.get();
  const std::span<const Expr> results = (loaded_ ? *loaded_ : entry.traces).call(inputs);
  outputs.insert(outputs.end(), results.begin(), results.end());
  if (entry.results.empty()) {
    entry.results = results.size() == 1 ? "x" : '(' + std::string(results.size(), 'x') + ')';
  }
  return entry.results;
}

nb::object Tracer::call(nb::handle function, const nb::tuple& arguments, const nb::dict& keywords) {
  Flattened flat;
  flat.structure = "(";
  flat.add(arguments);
  if (keywords.size() == 0) {
    flat.structure += "{)";
  } else {
    flat.add(keywords);
  }
  flat.structure += ')';
  const auto first =
      std::ranges::find(flat.leaves, 0U, [](const auto& leaf) { return leaf.index(); });
  if (first == flat.leaves.end()) {
    throw Error("cell: at least one argument must be an Expr; pass a lone id as graph.index(id)");
  }
  const std::shared_ptr<GraphState>& graph = std::get<Handle>(*first).state;
  if (graph->is_tracing() && !loaded_) return call_python(function, arguments, keywords);

  std::vector<Expr> inputs, outputs;
  inputs.reserve(flat.leaves.size());
  flat.record(graph->graph(), inputs);
  const std::string& results = record(function, graph, flat.structure, inputs, outputs);
  return rebuild(results, graph, outputs);
}

CellToExport Tracer::to_export(nb::handle function) const {
  if (latest_ == nullptr || latest_->second.seen.empty()) {
    throw Error("it has not been called, so its inputs are unknown; call it, or use `with_inputs`");
  }
  const auto& [structure, entry] = *latest_;
  for (const auto& [other, rival] : entries_) {
    if (rival.seen.empty() || rival.seen.front().size() == entry.seen.front().size()) continue;
    throw Error("it has had different numbers of inputs; say which to export with `with_inputs`");
  }
  return {function_to_export(function, structure), generalise(entry.seen)};
}

TracedFunction function_to_export(nb::handle function, const std::string& structure) {
  return TracedFunction([function, structure](std::span<const Expr> inputs) {
    std::string results;
    return run_on_trace(function, structure, inputs, nullptr, results);
  });
}

void bind_cells(nb::module_& module) {
  nb::class_<Tracer>(module, "_Tracer")
      .def(nb::init<>())
      .def("call", &Tracer::call, "function"_a.none(), "arguments"_a, "keywords"_a);
}

}  // namespace copse::python
