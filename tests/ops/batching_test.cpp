// Batching across samples whose shapes differ, or depend on their data.

#include <doctest/doctest.h>

#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("matrices with different numbers of rows meet a shared weight in one product") {
  ParameterSet parameters;
  const Linear layer(parameters, "layer", 5, 7);
  const Parameter right = parameters.add("right", {7, 3}, init::normal(1));
  const auto run = [&](Executor& executor) {
    Graph graph(executor);
    std::vector<Expr> results;
    std::vector<Expr> losses;
    for (Index rows = 0; rows < 20; ++rows) {
      const Expr sentence = graph.constant(random_tensor({rows, 5}, rows));
      results.push_back(mm(tanh(layer(sentence)), graph.parameter(right)));
      losses.push_back(sum(sin(results.back())));
    }
    sum(losses).backward();
    return std::pair(values_of(results), take_gradients(parameters));
  };
  Executor executor;
  Executor oracle(oracle_options());
  const auto [values, gradients] = run(executor);
  const auto [expected_values, expected_gradients] = run(oracle);
  CHECK(error(values, expected_values) < 1e-5);
  CHECK(error(gradients, expected_gradients) < 1e-5);
  // Two forward, one back to the hidden rows, and one for each weight.
  CHECK(executor.profile().matmul_kernels == 5);
}

TEST_CASE("identity matrices of all sizes are made together") {
  Executor executor;
  Graph graph(executor);
  std::vector<Expr> results;
  for (Index n = 1; n < 20; ++n) results.push_back(diag(graph.full({n}, 1)));
  CHECK(graph.infer(results)[1] == Tensor({2, 2}, {1, 0, 0, 1}));
  CHECK(executor.profile().kernels == 1);
}

TEST_CASE("an op whose shape depends on data evaluates just that data") {
  const std::vector<Expr (*)(Expr, Expr)> ops{
      [](Expr x, Expr control) { return masked_select(x, control > 0); },
      [](Expr x, Expr control) { return repeat_interleave(x, to(control, DType::int64), 0); },
      [](Expr x, Expr control) { return one_hot(to(control, DType::int64)) * x; },
  };
  for (const auto op : ops) {
    Executor executor;
    Graph graph(executor);
    const Expr result = op(tanh(graph.input({1, 2, 3})), abs(graph.input({-2, 0, 1})));
    CHECK(profile_of(executor, "abs").nodes == 1);
    CHECK(profile_of(executor, "tanh").nodes == 0);
    CHECK(result.value().shape() == result.shape());
  }
}

TEST_CASE("a shape that depends on a constant runs no kernel while recording") {
  Executor executor;
  Graph graph(executor);
  const Expr x = tanh(graph.constant(random_tensor({2, 3}, 0)));
  const Expr mask = graph.constant(Tensor({3}, std::vector{true, false, true}));
  CHECK(masked_select(x, mask).shape() == Shape{4});
  CHECK(repeat_interleave(x, graph.indices({2, 1}), 0).shape() == Shape{3, 3});
  CHECK(one_hot(graph.indices({4, 1})).shape() == Shape{2, 5});
  CHECK(executor.profile().kernels == 0);
}

TEST_CASE("a chain of elementwise ops, broadcasts and reductions fuses") {
  Executor executor({.dedup = false});
  Graph graph(executor);
  std::vector<Expr> results;
  for (int sample = 0; sample < 8; ++sample) {
    const Expr x = graph.constant(random_tensor({3 + sample, 5}, sample));
    results.push_back(log_softmax(standardize(gelu(x) - max(x, 0), 1, 1e-5), 0));
  }
  graph.infer(results);
  CHECK(executor.profile().kernels == 1);
}

}  // namespace copse
