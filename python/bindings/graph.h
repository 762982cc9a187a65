#pragma once

// A graph and its values as Python holds them. Unlike an `Expr`, a handle keeps its graph alive,
// and so the executor. All of this is guarded by the GIL.

#include <memory>

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "python/bindings/arrays.h"
#include "python/bindings/threads.h"

namespace copse::python {

class GraphState;
/// Each value holds one. The GIL guards its count, which so need not be atomic.
using GraphRef = boost::intrusive_ptr<GraphState>;

/// Python's `Expr`.
struct Handle {
  /// It throws unless the graph can be used now. That holds until Python code next runs.
  Expr get() const;

  GraphRef state;
  Expr expr;
};

/// Python's `Graph`.
struct GraphHandle {
  Graph& get() const;
  Handle wrap(Expr expr) const { return {state, expr}; }

  GraphRef state;
};

class GraphState : public boost::intrusive_ref_counter<GraphState, boost::thread_unsafe_counter> {
 public:
  /// While one lives, any use of the graph raises, with that reason.
  class Busy {
   public:
    Busy(GraphState& state, const char* reason) : state_(state) {
      state.graph();
      state.busy_ = reason;
    }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy() { state_.busy_ = nullptr; }

   private:
    GraphState& state_;
  };

  explicit GraphState(std::shared_ptr<Executor> executor);
  /// For the graph that a cell is traced on. Call `close` before that ends.
  explicit GraphState(Graph& lent) : graph_(&lent) {}
  GraphState(const GraphState&) = delete;
  GraphState& operator=(const GraphState&) = delete;
  ~GraphState();

  /// It throws if it is busy or closed.
  Graph& graph() const {
    if (busy_ != nullptr || graph_ == nullptr) refuse();
    return *graph_;
  }
  bool is(const Graph& graph) const { return graph_ == &graph; }
  bool is_tracing() const { return executor_ == nullptr; }
  void clear();
  void close();
  /// Closes it, unless it is a cell's or is in use.
  void end_block();

  /// Runs `action(the graph, the place of the Python code that asked)` without the GIL. It
  /// evaluates `outputs`, for which a sample of `for_each_sample` first waits.
  template <class Action>
  auto evaluate(std::span<const Expr> outputs, Access access, const Action& action) {
    if (waiting_loops > 0 && !outputs.empty()) wait_for(outputs);
    const CallSite site = python_site();
    const Busy busy(*this,
                    "another thread is evaluating this graph, which belongs to one at a time");
    return locked(updates_statistics ? Access::write : access,
                  [&] { return action(*graph_, site); });
  }

  /// The `Scope`s and `NoGrad`s that have been entered, by their names. A `NoGrad` has none.
  using ContextName = std::optional<std::string>;
  void enter(const ContextName& name);
  /// Leaves all but the outermost `depth`, and returns their names from the outside in.
  std::vector<ContextName> leave_to(std::size_t depth);
  std::size_t context_depth() const { return contexts_.size(); }

  /// A hook for `on_grad` that only notes the gradient. `call_hooks` passes it to Python.
  std::function<void(const Tensor&)> defer(nb::object hook);
  void call_hooks();

  std::uint32_t sample = 0;
  int waiting_loops = 0;            ///< Calls of `for_each_sample` under way.
  bool updates_statistics = false;  ///< Whether a `BatchNorm` writes to parameters when it runs.

 private:
  struct Context {
    ContextName name;
    std::unique_ptr<Scope> scope;
    std::unique_ptr<NoGrad> no_grad;
  };

  [[noreturn]] void refuse() const;
  void end_contexts(std::size_t depth);
  void wait_for(std::span<const Expr> outputs);
  CallSite python_site() const;

  std::shared_ptr<Executor> executor_;
  std::optional<Graph> owned_;
  Graph* graph_;
  const char* busy_ = nullptr;
  std::vector<Context> contexts_;
  std::vector<nb::object> hooks_;
  std::vector<std::pair<std::size_t, Tensor>> due_gradients_;
};

inline Expr Handle::get() const {
  state->graph();
  return expr;
}
inline Graph& GraphHandle::get() const { return state->graph(); }

inline std::vector<Expr> get_all(const std::vector<Handle>& handles) {
  std::vector<Expr> all;
  all.reserve(handles.size());
  for (const Handle& handle : handles) all.push_back(handle.get());
  return all;
}
inline std::vector<Handle> wrap_all(const GraphRef& state, std::span<const Expr> all) {
  std::vector<Handle> handles;
  handles.reserve(all.size());
  for (const Expr expr : all) handles.push_back({state, expr});
  return handles;
}
inline std::optional<Expr> get_maybe(const std::optional<Handle>& handle) {
  return handle ? std::optional(handle->get()) : std::nullopt;
}

/// What a table can be looked up by.
using Rows = std::variant<Index, Handle, std::vector<Index>, ArrayLike>;
Handle look_up(const GraphHandle& graph, const Parameter& table, const Rows& rows);

void bind_expr(nb::class_<Handle>& expr);

/// One of the named tuples of `copse._tuples`.
template <const auto& TypeName>
class NamedTuple : public nb::tuple {
 public:
  static constexpr auto Name =  // NOLINT
      nb::detail::const_name("copse._tuples.") + nb::detail::const_name(TypeName);
  static bool check_(nb::handle object) { return PyTuple_Check(object.ptr()); }  // NOLINT
  using tuple::tuple;

  static NamedTuple of(const auto&... members) {
    const nb::object type = nb::module_::import_("copse._tuples").attr(TypeName);
    return nb::borrow<NamedTuple>(type(members...));
  }
};

}  // namespace copse::python
