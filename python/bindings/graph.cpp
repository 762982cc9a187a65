#include "python/bindings/graph.h"

#include <set>

namespace copse::python {

GraphState::GraphState(std::shared_ptr<Executor> executor)
    : executor_(std::move(executor)), owned_(std::in_place, *executor_), graph_(&*owned_) {}

GraphState::~GraphState() { end_contexts(0); }

void GraphState::refuse() const {
  if (busy_ != nullptr) throw Error(std::string("graph: ") + busy_);
  throw Error(is_tracing() ? "graph: got a stale Expr, which escaped from a cell's function"
                           : "graph: got a stale Expr or Graph, whose `with` block has ended");
}

void GraphState::clear() {
  graph().clear();
  sample = 0;
  updates_statistics = false;
  due_gradients_.clear();
  std::exchange(hooks_, {});  // Their destructors may use this graph.
}

void GraphState::close() {
  end_contexts(0);
  graph_ = nullptr;
  owned_.reset();
  due_gradients_.clear();
  std::exchange(hooks_, {});
}

void GraphState::end_block() {
  if (busy_ != nullptr) refuse();
  if (!is_tracing()) close();
}

void GraphState::enter(const ContextName& name) {
  Context context{name};
  if (name) {
    context.scope = std::make_unique<Scope>(graph(), *name);
  } else {
    context.no_grad = std::make_unique<NoGrad>(graph());
  }
  contexts_.push_back(std::move(context));
}

std::vector<GraphState::ContextName> GraphState::leave_to(std::size_t depth) {
  if (busy_ != nullptr) refuse();
  std::vector<ContextName> names;
  for (std::size_t i = depth; i < contexts_.size(); ++i) names.push_back(contexts_[i].name);
  end_contexts(depth);
  return names;
}

void GraphState::end_contexts(std::size_t depth) {
  while (contexts_.size() > depth) contexts_.pop_back();
}

std::function<void(const Tensor&)> GraphState::defer(nb::object hook) {
  hooks_.push_back(std::move(hook));
  return [this, id = hooks_.size() - 1](const Tensor& gradient) {
    due_gradients_.emplace_back(id, gradient);
  };
}

void GraphState::call_hooks() {
  const auto hooks = due_gradients_.empty() ? std::vector<nb::object>() : hooks_;
  for (auto& [id, gradient] : std::exchange(due_gradients_, {})) {
    call_python(hooks[id], nb::make_tuple(to_array(std::move(gradient))));
  }
}

void GraphState::wait_for(std::span<const Expr> outputs) {
  const GraphRef self(this);
  call_python(nb::module_::import_("copse._control").attr("wait"),
              nb::make_tuple(GraphHandle{self}, wrap_all(self, outputs)));
}

CallSite GraphState::python_site() const {
  static auto* const files = new std::set<std::string, std::less<>>;  // Sites point into it.
  PyFrameObject* frame = PyEval_GetFrame();
  // The rounds of `for_each_sample` are no read's fault.
  if (frame == nullptr || waiting_loops > 0) return {"", 0};
  const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
  const nb::object name = code.attr("co_filename");
  std::string_view file;
  if (!nb::try_cast(name, file)) return {"", 0};
  auto found = files->find(file);
  if (found == files->end()) found = files->emplace(file).first;
  return {found->c_str(), PyFrame_GetLineNumber(frame)};
}

namespace {

/// Python's `Scope` and `NoGrad`.
template <bool HasName>
struct ContextManager {
  GraphHandle graph;
  GraphState::ContextName name;
};

template <bool HasName>
auto bind_context(nb::module_& module, const char* name, const char* doc) {
  using Self = ContextManager<HasName>;
  return nb::class_<Self>(module, name, doc)
      .def("__enter__", [](const Self& self) { self.graph.state->enter(self.name); })
      .def("__exit__", [](const Self& self, const nb::args&) {
        GraphState& state = *self.graph.state;
        if (state.context_depth() > 0) state.leave_to(state.context_depth() - 1);
      });
}

void bind_recording(nb::class_<GraphHandle>& graph) {
  using G = const GraphHandle&;
  // Converting an array may run Python code, so it comes before the graph is asked for.
  const auto constant = [](G self, const Tensor& tensor) {
    return self.wrap(self.get().constant(tensor));
  };
  graph
      .def(
          "input",
          [=](G self, const ArrayLike& values) {
            Tensor tensor = to_tensor(values);
            return constant(self,
                            tensor.dtype() == DType::float32 ? tensor : tensor.to(DType::float32));
          },
          "values"_a, "A float32 constant. The values are copied.")
      .def(
          "constant",
          [=](G self, const ArrayLike& values) { return constant(self, to_tensor(values)); },
          "values"_a, "A constant of the array's dtype. All integers become int64.")
      .def(
          "indices",
          [=](G self, const ArrayLike& values) {
            const Tensor tensor = to_tensor(values);
            if (tensor.dtype() != DType::int64 && tensor.size() > 0) {
              throw Error("indices: takes integers, but got " + to_string(tensor.dtype()));
            }
            return constant(self, tensor.to(DType::int64));
          },
          "values"_a, "A constant of int64, as the indexing ops take.")
      .def(
          "index", [](G self, Index value) { return self.wrap(self.get().index(value)); },
          "value"_a, "A scalar of int64, such as a word's id or a label for a cell.")
      .def(
          "full",
          [](G self, const Extents& shape, Number value, const Choice<DType>& dtype) {
            const DType type = chosen(dtype);
            return self.wrap(self.get().full(to_shape(shape), value.value, type));
          },
          "shape"_a, "value"_a, "dtype"_a = DType::float32,
          "A constant with `value` in every element.")
      .def(
          "zeros",
          [](G self, const Extents& shape, const Choice<DType>& dtype) {
            const DType type = chosen(dtype);
            return self.wrap(self.get().zeros(to_shape(shape), type));
          },
          "shape"_a, "dtype"_a = DType::float32, "A constant of zeros.")
      .def(
          "parameter",
          [](G self, const Parameter& value) { return self.wrap(self.get().parameter(value)); },
          "value"_a, "A whole parameter as a value.")
      .def(
          "parameter",
          [](G self, const ArrayLike& value) {
            const Tensor tensor = to_tensor(value);
            return self.wrap(self.get().parameter(tensor));
          },
          "value"_a, "A leaf whose gradient lasts as long as the graph. See `Expr.grad`.")
      .def(
          "lookup",
          [](G self, const Parameter& table, const Rows& rows) {
            return look_up(self, table, rows);
          },
          "table"_a, "rows"_a, "One row of a table, or several. Its gradient has only those rows.");
}

/// Another graph's values could be gone by the time that an evaluation looks at them.
std::vector<Expr> own_values(const GraphHandle& graph, const std::vector<Handle>& values) {
  for (const Handle& each : values) {
    if (each.state != graph.state) throw Error("evaluate: got an Expr from another graph");
  }
  return get_all(values);
}

void bind_running(nb::class_<GraphHandle>& graph) {
  using G = const GraphHandle&;
  using List = const std::vector<Handle>&;
  graph
      .def(
          "evaluate",
          [](G self, List outputs) {
            const std::vector<Expr> all = own_values(self, outputs);
            self.state->evaluate(all, Access::read,
                                 [&](Graph& own, CallSite site) { own.evaluate(all, site); });
          },
          "outputs"_a,
          "Runs all that the outputs need as one batch, and keeps the values in between.")
      .def(
          "infer",
          [](G self, List outputs) {
            const std::vector<Expr> all = own_values(self, outputs);
            std::vector<Array> arrays;
            for (Tensor& each : self.state->evaluate(
                     all, Access::read,
                     [&](Graph&own, CallSite site) { return own.infer(all, site); })) {
              arrays.push_back(to_array(std::move(each)));
            }
            return arrays;
          },
          "outputs"_a,
          "Like `evaluate`, but reuses the memory of other values, and returns the outputs'.")
      .def(
          "explain",
          [](G self, List outputs) {
            const ParameterLock lock(Access::read);
            return self.get().explain(get_all(outputs));
          },
          "outputs"_a, "The steps that `evaluate` would run, as text.")
      .def(
          "begin_sample",
          [](G self, std::uint32_t id) { self.get().begin_sample(self.state->sample = id); },
          "id"_a, "Attributes what follows to a sample, which errors name and which keys dropout.")
      .def(
          "set_random_step", [](G self, std::uint32_t step) { self.get().set_random_step(step); },
          "step"_a, "Keys dropout by `step`, in place of the executor's count of graphs.")
      .def(
          "size", [](G self) { return self.get().size(); }, "The number of recorded operations.")
      .def(
          "clear", [](G self) { self.state->clear(); },
          "Forgets all that was recorded, and makes its values stale.")
      .def(
          "release",
          [](G self) {
            if (self.state->waiting_loops > 0) {
              throw Error("release: Python's for_each_sample does not support it");
            }
            self.get().release();
          },
          "Like `clear`, but random numbers go on as they were.");
}

/// For `for_each_sample`, which gives each sample contexts of its own.
void bind_internals(nb::class_<GraphHandle>& graph) {
  using G = const GraphHandle&;
  graph.def("_count_loop", [](G self, int change) { self.state->waiting_loops += change; })
      .def("_sample", [](G self) { return self.state->sample; })
      .def("_depth", [](G self) { return self.state->context_depth(); })
      .def(
          "_enter", [](G self, const GraphState::ContextName& name) { self.state->enter(name); },
          "name"_a.none())
      .def("_leave_to", [](G self, std::size_t depth) { return self.state->leave_to(depth); });
}

void bind_store(nb::module_& module) {
  nb::class_<StoreStats>(module, "StoreStats", "What a `ValueStore` has done, and holds now.")
      .def_ro("hits", &StoreStats::hits)
      .def_ro("misses", &StoreStats::misses)
      .def_ro("evictions", &StoreStats::evictions)
      .def_ro("invalidations", &StoreStats::invalidations)
      .def_ro("values", &StoreStats::values)
      .def_ro("bytes", &StoreStats::bytes);
  nb::class_<ValueStore>(
      module, "ValueStore",
      "Keeps computed values under your own ids, for later graphs. No gradient flows through it.")
      .def(nb::init<Executor&, std::size_t>(), "executor"_a, "capacity"_a, nb::keep_alive<1, 2>(),
           "The capacity is in bytes.")
      .def(
          "find",
          [](ValueStore& self, const GraphHandle& graph, ValueStore::Key key) {
            const ParameterLock lock(Access::read);
            const std::optional<Expr> found = self.find(graph.get(), key);
            return found ? std::optional(graph.wrap(*found)) : std::nullopt;
          },
          "graph"_a, "key"_a, "The value that was kept under `key`, or None.")
      .def(
          "keep",
          [](ValueStore& self, ValueStore::Key key, const Handle& value) {
            const ParameterLock lock(Access::read);
            return Handle{value.state, self.keep(key, value.get())};
          },
          "key"_a, "value"_a,
          "Has the graph's next evaluation keep `value`, and returns it without gradients.")
      .def("clear", &ValueStore::clear, "Drops all values.")
      .def("stats", &ValueStore::stats, "Its hits, misses and size.");
}

}  // namespace

Handle look_up(const GraphHandle& graph, const Parameter& table, const Rows& rows) {
  if (const auto* row = std::get_if<Index>(&rows)) {
    return graph.wrap(graph.get().lookup(table, *row));
  }
  if (const auto* ids = std::get_if<Handle>(&rows)) {
    return graph.wrap(graph.get().lookup(table, ids->get()));
  }
  if (const auto* list = std::get_if<std::vector<Index>>(&rows)) {
    return graph.wrap(graph.get().lookup(table, *list));
  }
  const Tensor ids = to_tensor(std::get<ArrayLike>(rows));
  return graph.wrap(graph.get().lookup(table, graph.get().constant(ids)));
}

void bind_graph(nb::module_& module) {
  constexpr std::uint32_t kPooled = 1U << 14U;  // The values of a batch are all freed at once.
  nb::class_<Handle> expr(module, "Expr", nb::is_final(), nb::pooled(kPooled),
                          "One recorded value of one sample. Nothing runs until a value is read. "
                          "It keeps its graph alive.");
  nb::class_<GraphHandle> graph(
      module, "Graph",
      "Records the operations of any number of samples, and runs them as one batch. As a context "
      "manager, it gives its memory back at the end of the block.");
  using G = const GraphHandle&;
  graph
      .def(
          "__init__",
          [](GraphHandle* self, std::shared_ptr<Executor> executor) {
            new (self) GraphHandle{GraphRef(new GraphState(std::move(executor)))};
          },
          "executor"_a)
      .def("__enter__", [](G self) { return self; })
      .def("__exit__", [](G self, const nb::args&) { self.state->end_block(); })
      .def(
          "__eq__",
          [](G self, nb::handle other) {
            return nb::isinstance<GraphHandle>(other) && nb::cast<G>(other).state == self.state;
          },
          "other"_a.none())
      .def("__hash__", [](G self) { return std::hash<const void*>()(self.state.get()); });
  bind_recording(graph);
  bind_running(graph);
  bind_internals(graph);
  bind_expr(expr);
  bind_store(module);

  bind_context<true>(module, "Scope",
                     "Within its block, what the graph records is profiled under a name.")
      .def(nb::init<GraphHandle, std::string>(), "graph"_a, "name"_a);
  bind_context<false>(module, "NoGrad",
                      "Within its block, what the graph records is cut off from gradients.")
      .def(nb::init<GraphHandle>(), "graph"_a);
}

}  // namespace copse::python
