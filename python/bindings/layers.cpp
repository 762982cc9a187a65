#include "python/bindings/graph.h"

namespace copse::python {
namespace {

using Set = ParameterSet&;
using Name = const std::string&;
using Value = const Handle&;
using State = std::pair<Handle, Handle>;

constexpr char kLstmState[] = "LstmState";
using StateTuple = NamedTuple<kLstmState>;

LstmState get_state(const State& state) { return {state.first.get(), state.second.get()}; }
StateTuple wrap_state(const GraphRef& graph, const LstmState& state) {
  return StateTuple::of(Handle{graph, state.h}, Handle{graph, state.c});
}

/// A copy, since Python may keep it for longer than the layer.
template <class Layer>
auto weight_of(Parameter Layer::*member) {
  return [member](const Layer& layer) { return layer.*member; };
}

template <class Layer>
Handle apply_layer(const Layer& layer, Value x) {
  return {x.state, layer(x.get())};
}

void bind_simple_layers(nb::module_& module) {
  nb::class_<Linear>(module, "Linear", "`weight @ x + bias` along the last axis.")
      .def(
          "__init__",
          [](Linear* self, Set set, Name name, Index inputs, Index outputs, bool bias) {
            new (self) Linear(set, name, inputs, outputs, {bias});
          },
          "parameters"_a, "name"_a, "inputs"_a, "outputs"_a, nb::kw_only(), "bias"_a = true,
          "Adds `name.weight` and `name.bias` to the set.")
      .def("__call__", apply_layer<Linear>, "x"_a)
      .def_prop_ro("weight", weight_of(&Linear::weight))
      .def_prop_ro("bias", weight_of(&Linear::bias));

  nb::class_<Embedding>(module, "Embedding",
                        "A table of vectors, of which training updates only those that were used.")
      .def(
          "__init__",
          [](Embedding* self, Set set, Name name, Index rows, Index width,
             const std::optional<BuiltInInitializer>& first) {
            first ? new (self) Embedding(set, name, rows, width, first->function)
                  : new (self) Embedding(set, name, rows, width);
          },
          "parameters"_a, "name"_a, "rows"_a, "width"_a, "initializer"_a = nb::none(),
          "Adds `name.weight` to the set.")
      .def(
          "__call__",
          [](const Embedding& self, const GraphHandle& graph, const Rows& rows) {
            return look_up(graph, self.weight, rows);
          },
          "graph"_a, "rows"_a, "One row, or several.")
      .def(
          "__call__",
          [](const Embedding& self, Value rows) {
            return look_up({rows.state}, self.weight, rows);
          },
          "rows"_a, "The same for an int64 value, such as a cell's argument.")
      .def_prop_ro("weight", weight_of(&Embedding::weight));

  nb::class_<LayerNorm>(module, "LayerNorm",
                        "`layer_norm` over the last axes, with a weight and a bias.")
      .def(
          "__init__",
          [](LayerNorm* self, Set set, Name name, const Extents& shape, double epsilon) {
            new (self) LayerNorm(set, name, values_of(shape), epsilon);
          },
          "parameters"_a, "name"_a, "shape"_a, "epsilon"_a = 1e-5)
      .def("__call__", apply_layer<LayerNorm>, "x"_a)
      .def_prop_ro("weight", weight_of(&LayerNorm::weight))
      .def_prop_ro("bias", weight_of(&LayerNorm::bias));

  nb::class_<BatchNorm>(module, "BatchNorm",
                        "PyTorch's `BatchNorm1d`, over the rows that one call is given.")
      .def(
          "__init__",
          [](BatchNorm* self, Set set, Name name, Index features, double epsilon, double momentum) {
            new (self) BatchNorm(set, name, features, {epsilon, momentum});
          },
          "parameters"_a, "name"_a, "features"_a, nb::kw_only(),
          "epsilon"_a = BatchNormOptions().epsilon, "momentum"_a = BatchNormOptions().momentum)
      .def(
          "__call__",
          [](const BatchNorm& self, Value x, bool training) {
            x.state->updates_statistics |= training;
            return Handle{x.state, self(x.get(), training)};
          },
          "x"_a, "training"_a, "For `[rows, features]`.")
      .def(
          "__call__",
          [](const BatchNorm& self, const std::vector<Handle>& parts, bool training) {
            if (parts.empty()) return parts;
            parts.front().state->updates_statistics |= training;
            return wrap_all(parts.front().state, self(get_all(parts), training));
          },
          "parts"_a, "training"_a, "Over all the parts together, such as the samples of a batch.")
      .def_prop_ro("weight", weight_of(&BatchNorm::weight))
      .def_prop_ro("bias", weight_of(&BatchNorm::bias))
      .def_prop_ro("running_mean", weight_of(&BatchNorm::running_mean))
      .def_prop_ro("running_var", weight_of(&BatchNorm::running_var));
}

void bind_recurrent_cells(nb::module_& module) {
  nb::class_<LstmCell>(module, "LstmCell", "One step of an LSTM, with PyTorch's parameter names.")
      .def(nb::init<Set, Name, Index, Index>(), "parameters"_a, "name"_a, "inputs"_a, "hidden"_a)
      .def(
          "initial",
          [](const LstmCell& self, const GraphHandle& graph) {
            return wrap_state(graph.state, self.initial(graph.get()));
          },
          "graph"_a, "A state of zeros.")
      .def(
          "__call__",
          [](const LstmCell& self, Value x, const State& state) {
            return wrap_state(x.state, self(x.get(), get_state(state)));
          },
          "x"_a, "state"_a);
  nb::class_<GruCell>(module, "GruCell", "One step of a GRU, with PyTorch's parameter names.")
      .def(nb::init<Set, Name, Index, Index>(), "parameters"_a, "name"_a, "inputs"_a, "hidden"_a)
      .def(
          "initial",
          [](const GruCell& self, const GraphHandle& graph) {
            return graph.wrap(self.initial(graph.get()));
          },
          "graph"_a, "A state of zeros.")
      .def(
          "__call__",
          [](const GruCell& self, Value x, Value h) {
            return Handle{x.state, self(x.get(), h.get())};
          },
          "x"_a, "h"_a);

  nb::class_<BinaryTreeLstm>(module, "BinaryTreeLstm",
                             "For trees with inputs at the leaves, and two children elsewhere.")
      .def(nb::init<Set, Index, Index, Name>(), "parameters"_a, "inputs"_a, "hidden"_a,
           "prefix"_a = "")
      .def(
          "leaf",
          [](const BinaryTreeLstm& self, Value x) {
            return wrap_state(x.state, self.leaf(x.get()));
          },
          "x"_a, "The state of a leaf.")
      .def(
          "inner",
          [](const BinaryTreeLstm& self, const State& left, const State& right) {
            return wrap_state(left.first.state, self.inner(get_state(left), get_state(right)));
          },
          "left"_a, "right"_a, "The state of a node with those children.");
  nb::class_<ChildSumTreeLstm>(module, "ChildSumTreeLstm",
                               "For trees with an input at every node, and any number of children.")
      .def(nb::init<Set, Index, Index, Name>(), "parameters"_a, "inputs"_a, "hidden"_a,
           "prefix"_a = "")
      .def(
          "__call__",
          [](const ChildSumTreeLstm& self, Value x, const std::vector<State>& children) {
            std::vector<LstmState> states;
            states.reserve(children.size());
            for (const State& child : children) states.push_back(get_state(child));
            return wrap_state(x.state, self(x.get(), states));
          },
          "x"_a, "children"_a);
}

template <class Layer>
auto bind_sequence_layer(nb::module_& module, const char* name, const char* doc) {
  return nb::class_<Layer>(module, name, doc)
      .def(
          "__init__",
          [](Layer* self, Set set, Name prefix, Index inputs, Index hidden, Index layers,
             bool bidirectional, double rate) {
            new (self) Layer(set, prefix, inputs, hidden, {layers, bidirectional, rate});
          },
          "parameters"_a, "name"_a, "inputs"_a, "hidden"_a, nb::kw_only(), "layers"_a = 1,
          "bidirectional"_a = false, "dropout"_a = 0.0);
}

void bind_sequence_layers(nb::module_& module) {
  bind_sequence_layer<Lstm>(module, "Lstm",
                            "An LSTM over `[steps, inputs]`, with PyTorch's parameter names.")
      .def(
          "__call__",
          [](const Lstm& self, Value x, const std::optional<State>& initial, bool training) {
            const auto [outputs, last] = self(
                x.get(), initial ? std::optional(get_state(*initial)) : std::nullopt, training);
            return std::pair(Handle{x.state, outputs}, wrap_state(x.state, last));
          },
          "x"_a, "initial"_a = nb::none(), "training"_a = false,
          "Returns the outputs and the last state.");
  bind_sequence_layer<Gru>(module, "Gru",
                           "A GRU over `[steps, inputs]`, with PyTorch's parameter names.")
      .def(
          "__call__",
          [](const Gru& self, Value x, const std::optional<Handle>& initial, bool training) {
            const auto [outputs, last] = self(x.get(), get_maybe(initial), training);
            return std::pair(Handle{x.state, outputs}, Handle{x.state, last});
          },
          "x"_a, "initial"_a = nb::none(), "training"_a = false,
          "Returns the outputs and the last state.");
}

void bind_attention_layers(nb::module_& module) {
  using Optional = const std::optional<Handle>&;
  nb::class_<MultiheadAttention>(module, "MultiheadAttention",
                                 "Attention over `[n, width]`, with PyTorch's parameter names.")
      .def(nb::init<Set, Name, Index, Index, double>(), "parameters"_a, "name"_a, "width"_a,
           "heads"_a, "dropout"_a = 0.0)
      .def(
          "__call__",
          [](const MultiheadAttention& self, Value queries, Optional keys, Optional values,
             Optional visible, bool causal, bool training) {
            const Expr key_rows = get_maybe(keys).value_or(queries.get());
            return Handle{queries.state,
                          self(queries.get(), key_rows, get_maybe(values).value_or(key_rows),
                               {get_maybe(visible), causal, training})};
          },
          "queries"_a, "keys"_a = nb::none(), "values"_a = nb::none(), nb::kw_only(),
          "visible"_a = nb::none(), "causal"_a = false, "training"_a = false,
          "Without keys it is self-attention. `visible` is true where a query may attend.");
  nb::class_<TransformerEncoderLayer>(
      module, "TransformerEncoderLayer",
      "Self-attention and a feed-forward block, with PyTorch's parameter names.")
      .def(
          "__init__",
          [](TransformerEncoderLayer* self, Set set, Name name, Index width, Index heads,
             Index hidden, Name activation, bool norm_first, double rate, double epsilon) {
            const std::map<std::string, Expr (*)(Expr)> functions{
                {"relu", relu}, {"gelu", gelu}, {"silu", silu}, {"tanh", tanh}};
            if (!functions.contains(activation)) {
              throw Error("TransformerEncoderLayer: '" + activation +
                          "' is none of relu, gelu, silu and tanh");
            }
            new (self)
                TransformerEncoderLayer(set, name, width, heads, hidden,
                                        {functions.at(activation), norm_first, rate, epsilon});
          },
          "parameters"_a, "name"_a, "width"_a, "heads"_a, "hidden"_a, nb::kw_only(),
          "activation"_a = "relu", "norm_first"_a = false, "dropout"_a = 0.0,
          "epsilon"_a = TransformerOptions().epsilon, "The activation is relu, gelu, silu or tanh.")
      .def(
          "__call__",
          [](const TransformerEncoderLayer& self, Value x, Optional visible, bool causal,
             bool training) {
            return Handle{x.state, self(x.get(), {get_maybe(visible), causal, training})};
          },
          "x"_a, nb::kw_only(), "visible"_a = nb::none(), "causal"_a = false, "training"_a = false);
}

}  // namespace

void bind_layers(nb::module_& module) {
  bind_simple_layers(module);
  bind_recurrent_cells(module);
  bind_sequence_layers(module);
  bind_attention_layers(module);
}

}  // namespace copse::python
