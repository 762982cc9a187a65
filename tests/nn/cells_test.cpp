#include <doctest/doctest.h>

#include "tests/nn/fixture.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

Expr output_of(Expr h) { return h; }
Expr output_of(const LstmState& state) { return state.h; }

template <class Cell>
void check_against_pytorch(const Json& fixture) {
  ParameterSet parameters;
  const Cell cell(parameters, "cell", 3, 4);
  TensorMap weights;
  for (const auto& weight : fixture.at("weights").items()) {
    weights[weight.key()] = to_tensor(weight.value());
  }
  parameters.load(weights);

  Executor executor;
  Graph graph(executor);
  auto state = cell.initial(graph);
  for (const Json& x : fixture.at("inputs")) state = cell(graph.constant(to_tensor({3}, x)), state);
  const Expr h = output_of(state);
  sum(sin(h)).backward();
  CHECK(error(h.value(), to_tensor({4}, fixture.at("output"))) < 1e-6);
  for (const Parameter& parameter : parameters) {
    INFO(parameter.name());
    CHECK(error(parameter.grad(),
                to_tensor(parameter.shape(), fixture.at("gradients").at(parameter.name()))) < 1e-6);
  }
}

}  // namespace

TEST_CASE("the LSTM cell takes PyTorch's weights and gives its outputs and gradients") {
  check_against_pytorch<LstmCell>(read_fixture("lstm"));
}

TEST_CASE("the GRU cell takes PyTorch's weights and gives its outputs and gradients") {
  check_against_pytorch<GruCell>(read_fixture("gru"));
}

}  // namespace copse
