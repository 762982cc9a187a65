#include "python/bindings/cells.h"

#include <algorithm>

namespace copse::python {
namespace {

/// The graph of a trace, for as long as that lasts. The caller's own graph is then out of bounds.
class TraceScope {
 public:
  TraceScope(Graph& graph, GraphState* caller) {
    if (caller != nullptr && caller->is(graph)) {  // It is inlined in an outer trace.
      state_ = caller;
      return;
    }
    if (caller != nullptr) {
      busy_.emplace(*caller,
                    "a cell's function must not use an Expr or a Graph from outside; pass the "
                    "value as an argument, and use an argument's `graph`");
    }
    state_ = GraphRef(new GraphState(graph));
    owns_state_ = true;
  }
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope() {
    if (owns_state_) state_->close();
  }

  const GraphRef& state() const { return state_; }

 private:
  std::optional<GraphState::Busy> busy_;
  GraphRef state_;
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

/// Calls the Python function that `function` gives on the inputs of a trace. It stores the
/// structure of its results.
std::vector<Expr> run_on_trace(const std::function<nb::object()>& function,
                               const std::string& structure, std::span<const Expr> inputs,
                               GraphState* caller, std::string& results) {
  const TraceScope scope(inputs.front().graph(), caller);
  const nb::tuple given(rebuild(structure, scope.state(), inputs));
  const nb::object keywords = given[1];
  Flattened flat;
  flat.add(call_python(function(), nb::tuple(given[0]), keywords));
  if (!results.empty() && results != flat.structure) {
    throw Error(
        "cell: what its function returns must have one structure, whatever the shapes of its "
        "inputs");
  }
  if (flat.has_constants()) {
    throw Error("cell: its function must return values, but returned a number or an array");
  }
  if (flat.size() == 0) return {};
  if (flat.graph != scope.state()) throw Error("cell: its function returned an Expr from outside");
  if (results.empty()) results = flat.structure;
  const std::span<const Expr> outputs = flat.record();
  return {outputs.begin(), outputs.end()};
}

/// Fills one of a type's slots with `action(the tracer)`. Python calls those directly, which saves
/// most of what a bound method costs.
PyObject* in_slot(PyObject* self, const auto& action) noexcept {
  std::exception_ptr thrown;
  try {
    if (!nb::inst_ready(self)) throw nb::type_error("the cell has not been initialised");
    return action(*nb::inst_ptr<Tracer>(self)).release().ptr();
  } catch (...) {
    thrown = std::current_exception();
  }
  // nanobind turns what a bound function throws into Python's error.
  return PyObject_CallNoArgs(nb::cpp_function([thrown] { std::rethrow_exception(thrown); }).ptr());
}

PyObject* call_slot(PyObject* self, PyObject* arguments, PyObject* keywords) {
  return in_slot(self, [&](Tracer& tracer) { return tracer.call(arguments, keywords); });
}

PyObject* get_slot(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  return in_slot(self, [&](Tracer& tracer) {
    return instance == nullptr ? nb::borrow(self) : tracer.bound_to(instance);
  });
}

}  // namespace

Tracer::Entry::Entry(const Tracer& tracer, const std::string& structure)
    : traces([this, &tracer, structure](std::span<const Expr> inputs) {
        constexpr std::size_t kMostSeen = 1024;
        // Other threads may make calls while the function runs, and this one may trace twice.
        GraphState* const own_caller = caller;
        std::vector<Expr> outputs =
            run_on_trace([&] { return tracer.function(); }, structure, inputs, own_caller, results);
        caller = own_caller;
        if (seen.size() < kMostSeen) {
          std::vector<TensorType>& types = seen.emplace_back();
          for (const Expr input : inputs) types.push_back({input.shape(), input.dtype()});
        }
        return outputs;
      }) {}

const std::string& Tracer::record(Flattened& arguments, std::vector<Expr>& outputs) {
  const std::string& structure = arguments.structure;
  if (latest_ == nullptr || latest_->first != structure) {
    if (loaded_ && !has_only_values(structure)) {
      throw Error(
          "a loaded cell takes only values, by position, with no keywords, dicts, None, booleans "
          "or strings; for dropout, ask for `model.cell(name, training=True)`");
    }
    latest_ = &*entries_.try_emplace(structure, *this, structure).first;
  }
  Entry& entry = latest_->second;
  entry.caller = arguments.graph.get();
  const auto results = (loaded_ ? *loaded_ : entry.traces).call(arguments.record());
  for (const Expr result : results) outputs.push_back(result);
  if (entry.results.empty()) {
    entry.results = results.size() == 1 ? "x" : '(' + std::string(results.size(), 'x') + ')';
  }
  return entry.results;
}

nb::object Tracer::call(nb::handle arguments, nb::handle keywords) {
  std::unique_ptr<Scratch> scratch = scratch_ ? std::move(scratch_) : std::make_unique<Scratch>();
  auto& [flat, outputs] = *scratch;
  flat.clear();
  outputs.clear();
  flat.structure += '(';
  flat.add(arguments);
  flat.end_call(keywords);
  if (flat.graph == nullptr) {
    throw Error("cell: at least one argument must be an Expr; pass a lone id as graph.index(id)");
  }
  if (flat.graph->is_tracing() && !loaded_) {
    return call_python(function(), nb::borrow<nb::tuple>(arguments), keywords);
  }
  const std::string& structure = record(flat, outputs);
  nb::object results = rebuild(structure, flat.graph, outputs);
  flat.graph.reset();
  scratch_ = std::move(scratch);
  return results;
}

nb::object Tracer::bound_to(nb::handle instance) {
  constexpr std::size_t kMostMethods = 4096;
  if (const auto found = methods_.find(instance.ptr()); found != methods_.end()) {
    if (nb::object method = found->second(); !method.is_none()) return method;
  }
  nb::object method = call_python(nb::find(*this).attr("_bind"), nb::make_tuple(instance));
  nb::weakref reference(method);
  if (methods_.size() == kMostMethods) methods_.clear();
  methods_.insert_or_assign(instance.ptr(), std::move(reference));
  return method;
}

nb::list Tracer::signatures() const {
  std::map<std::string, std::vector<CellInputType>> types;  // Rebuilding may run Python code.
  for (const auto& [structure, entry] : entries_) {
    if (!entry.seen.empty()) types.emplace(structure, generalise(entry.seen));
  }
  nb::list list;
  for (const auto& [structure, each] : types) list.append(rebuild(structure, each));
  return list;
}

TracedFunction function_to_export(nb::handle function, const std::string& structure) {
  return TracedFunction([function, structure](std::span<const Expr> inputs) {
    std::string results;
    return run_on_trace([&] { return nb::borrow(function); }, structure, inputs, nullptr, results);
  });
}

void bind_cells(nb::module_& module) {
  static const std::array slots{PyType_Slot{Py_tp_call, reinterpret_cast<void*>(call_slot)},
                                PyType_Slot{Py_tp_descr_get, reinterpret_cast<void*>(get_slot)},
                                PyType_Slot{}};
  nb::class_<Tracer>(module, "_Tracer", nb::type_slots(slots.data()))
      .def(nb::init<>())
      .def("_signatures", &Tracer::signatures)
      .def("__init__", [](Tracer* self, const ExportedModel& model, std::string_view name,
                          bool training) { new (self) Tracer(model.function(name, training)); });
}

}  // namespace copse::python
