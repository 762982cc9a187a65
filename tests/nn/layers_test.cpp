#include <functional>
#include <map>

#include "tests/nn/fixture.h"
#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

using Exprs = std::vector<Expr>;
using Forward = std::function<Exprs(const Exprs&)>;

/// Makes a layer named `m`, and gives the function that applies `call` to it.
template <class Layer, class Call, class... Arguments>
std::function<Forward(ParameterSet&)> layer_of(Call call, Arguments... arguments) {
  return [=](ParameterSet& parameters) -> Forward {
    return [=, layer = Layer(parameters, "m", arguments...)](const Exprs& x) -> Exprs {
      return call(layer, x);
    };
  };
}

/// The counterparts of the modules in fixtures/layers.py.
std::map<std::string, std::function<Forward(ParameterSet&)>> layers_by_name() {
  const auto plain = [](const auto& layer, const Exprs& x) { return Exprs{layer(x[0])}; };
  const auto causal = [](const auto& layer, const Exprs& x) {
    return Exprs{layer(x[0], {.causal = true})};
  };
  const auto lstm = [](const Lstm& layer, const Exprs& x) {
    const auto [outputs, last] = x.size() == 1 ? layer(x[0]) : layer(x[0], LstmState{x[1], x[2]});
    return Exprs{outputs, last.h, last.c};
  };
  const auto gru = [](const Gru& layer, const Exprs& x) {
    const auto [outputs, last] = x.size() == 1 ? layer(x[0]) : layer(x[0], x[1]);
    return Exprs{outputs, last};
  };
  const RecurrentOptions deep{.layers = 2, .bidirectional = true};
  return {
      {"linear without bias", layer_of<Linear>(plain, 3, 4, LinearOptions{.bias = false})},
      {"layer norm", layer_of<LayerNorm>(plain, 4)},
      {"layer norm of two axes", layer_of<LayerNorm>(plain, IndexList{2, 3})},
      {"batch norm in inference",
       layer_of<BatchNorm>([](auto& norm, auto& x) { return Exprs{norm(x[0], false)}; }, 3)},
      {"batch norm in training",
       layer_of<BatchNorm>([](auto& norm, auto& x) { return Exprs{norm(x[0], true)}; }, 3)},
      {"batch norm of several samples",
       layer_of<BatchNorm>([](auto& norm, auto& x) { return norm(x, true); }, 3)},
      {"self-attention", layer_of<MultiheadAttention>(plain, 6, 2)},
      {"causal self-attention", layer_of<MultiheadAttention>(causal, 6, 3)},
      {"masked cross-attention", layer_of<MultiheadAttention>(
                                     [](auto& attention, auto& x) {
                                       return Exprs{attention(x[0], x[1], x[2], {.visible = x[3]})};
                                     },
                                     4, 2)},
      {"encoder layer", layer_of<TransformerEncoderLayer>(plain, 4, 2, 5)},
      {"causal pre-norm encoder layer",
       layer_of<TransformerEncoderLayer>(
           causal, 4, 2, 5, TransformerOptions{.activation = gelu, .norm_first = true})},
      {"lstm", layer_of<Lstm>(lstm, 3, 2)},
      {"deep lstm", layer_of<Lstm>(lstm, 3, 2, deep)},
      {"gru", layer_of<Gru>(gru, 3, 2)},
      {"deep gru", layer_of<Gru>(gru, 3, 2, deep)},
      {"lstm cell on a matrix", layer_of<LstmCell>(
                                    [](auto& cell, auto& x) {
                                      const auto [h, c] = cell(x[0], {x[1], x[2]});
                                      return Exprs{h, c};
                                    },
                                    3, 2)},
      {"gru cell on a matrix",
       layer_of<GruCell>([](auto& cell, auto& x) { return Exprs{cell(x[0], x[1])}; }, 3, 2)},
  };
}

std::vector<Tensor> to_tensors(const Json& list) {
  std::vector<Tensor> tensors;
  for (const Json& tensor : list) tensors.push_back(to_tensor(tensor));
  return tensors;
}

}  // namespace

TEST_CASE("each layer takes PyTorch's state dict, and gives its outputs, gradients and new state") {
  const Json fixtures = read_fixture("layers");
  const auto layers = layers_by_name();
  REQUIRE(fixtures.size() == layers.size());
  for (const auto& layer : layers) {
    INFO(layer.first);
    const Json& fixture = fixtures.at(layer.first);
    ParameterSet parameters;
    const Forward forward = layer.second(parameters);
    TensorMap state;
    for (const auto& each : fixture.at("state").items()) {
      state[each.key()] = to_tensor(each.value());
    }
    parameters.load(state);

    Executor executor;
    Graph graph(executor);
    Exprs inputs, terms;
    for (const Tensor& input : to_tensors(fixture.at("inputs"))) {
      inputs.push_back(graph.parameter(input));
    }
    const Exprs outputs = forward(inputs);
    for (const Expr output : outputs) terms.push_back(sum(sin(output)));
    sum(terms).backward();

    CHECK(error(values_of(outputs), to_tensors(fixture.at("outputs"))) < 2e-6);
    std::vector<Tensor> input_gradients;
    for (const Expr input : inputs) input_gradients.push_back(input.grad().value());
    CHECK(error(input_gradients, to_tensors(fixture.at("input_gradients"))) < 1e-5);
    for (const auto& each : fixture.at("gradients").items()) {
      INFO(each.key());
      CHECK(error(parameters[each.key()].grad(), to_tensor(each.value())) < 1e-5);
    }
    for (const auto& each : fixture.at("buffers").items()) {
      INFO(each.key());
      CHECK(error(parameters[each.key()].value(), to_tensor(each.value())) < 1e-6);
    }
  }
}

TEST_CASE("a batch norm's statistics move once for each call that is evaluated") {
  ParameterSet parameters;
  const BatchNorm norm(parameters, "norm", 1, {.momentum = 0.5});
  const auto state = [&] {
    return std::pair(norm.running_mean.value().item(),
                     parameters["norm.num_batches_tracked"].value().item());
  };
  Executor executor;
  Graph graph(executor);
  const auto column = [&](std::initializer_list<float> rows) {
    return unsqueeze(graph.input(rows), 1);
  };
  norm(column({100, 200}), true);
  const Expr y = norm(column({2, 6}), true);
  CHECK(state() == std::pair(0.0F, 0.0F));
  y.value();
  sum(y * y).backward();
  CHECK(state() == std::pair(2.0F, 1.0F));

  norm(column({1, kNaN}), true).value();
  norm(column({9}), true).value();
  norm(graph.zeros({0, 1}), true).value();
  CHECK(state() == std::pair(2.0F, 1.0F));
}

TEST_CASE("sequences of any lengths share a recurrent layer's products") {
  ParameterSet parameters;
  const Lstm lstm(parameters, "lstm", 3, 2, {.layers = 2, .bidirectional = true});
  Executor executor;
  Graph graph(executor);
  Exprs outputs;
  for (Index steps = 0; steps <= 10; ++steps) {
    outputs.push_back(lstm(graph.constant(random_tensor({steps, 3}, steps))).outputs);
  }
  CHECK(graph.infer(outputs).front().shape() == Shape{0, 4});
  CHECK(executor.profile().matmul_kernels == 2 * 2 * (1 + 10));
}

TEST_CASE("layers apply dropout only in training") {
  ParameterSet parameters;
  const TransformerEncoderLayer encoder(parameters, "encoder", 4, 2, 8, {.dropout = 0.5});
  const Gru gru(parameters, "gru", 4, 4, {.layers = 2, .dropout = 0.5});
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.constant(random_tensor({5, 4}, 0));
  CHECK(encoder(x).value() == encoder(x).value());
  CHECK(encoder(x).value() != encoder(x, {.training = true}).value());
  CHECK(gru(x).outputs.value() == gru(x).outputs.value());
  CHECK(gru(x).outputs.value() != gru(x, {}, true).outputs.value());
}

TEST_CASE("a layer names what is wrong with its settings or its argument") {
  ParameterSet parameters;
  CHECK_FAILS(MultiheadAttention(parameters, "a", 10, 4),
              "a width of 10 does not divide into 4 heads");
  CHECK_FAILS(Lstm(parameters, "b", 2, 2, {.layers = 0}),
              "Lstm: needs at least 1 layer, but got 0");
  CHECK_FAILS(LayerNorm(parameters, "c", 2, -1), "LayerNorm: epsilon -1 is not zero or more");

  Executor executor;
  Graph graph(executor);
  graph.begin_sample(3);
  const Expr x = graph.zeros({5, 3});
  CHECK_FAILS(MultiheadAttention(parameters, "d", 4, 2)(x), "[n, 4], but got [5, 3] in sample 3");
  CHECK_FAILS(BatchNorm(parameters, "e", 4)(x, true),
              "[rows, 4] or [4], but got [5, 3] in sample 3");
  CHECK_FAILS(BatchNorm(parameters, "h", 3)(sum(x, 0), true), "a lone vector has no statistics");
  CHECK_FAILS(
      MultiheadAttention(parameters, "i", 3, 1)(x, {.visible = graph.indices({1, 1, 1, 0, 0})}),
      "a mask must be boolean");
  CHECK_FAILS(GruCell(parameters, "j", 3, 3)(x, graph.zeros({2, 3})),
              "GruCell: shapes [5, 3] and [2, 3]");
  CHECK_FAILS(Gru(parameters, "f", 4, 2)(x), "Gru: takes shape [steps, 4], but got [5, 3]");
  CHECK_FAILS(Gru(parameters, "g", 3, 2)(x, x), "must have shape [1, 2], but has [5, 3]");
}

}  // namespace copse
