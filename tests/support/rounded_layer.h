#pragma once

#include <vector>

#include "tests/support/numbers.h"

namespace copse {

inline Tensor rounded(const Tensor& tensor) {
  return tensor.to(DType::bfloat16).to(DType::float32);
}

/// A layer whose input comes in two parts, for checking all three products at bfloat16.
struct RoundedLayer {
  /// The result, and the gradients of the input and of the weight.
  std::vector<Tensor> run(Executor& executor) const {
    return run(executor, [](const Tensor& factor) { return factor; });
  }
  /// The same from plain loops that know no precision, and are given factors that are rounded.
  std::vector<Tensor> expected() const {
    Executor oracle(oracle_options());
    return run(oracle, rounded);
  }

  Index rows, inputs, outputs;

 private:
  template <class Prepare>
  std::vector<Tensor> run(Executor& executor, const Prepare& prepare) const {
    const Index split = inputs / 3;
    const Parameter left("left", prepare(random_tensor({rows, split}, 1)));
    const Parameter right("right", prepare(random_tensor({rows, inputs - split}, 2)));
    const Parameter weight("weight", prepare(random_tensor({outputs, inputs}, 3)));
    const Parameter bias("bias", random_tensor({outputs}, 4));
    Graph graph(executor);
    std::vector<Expr> results;
    for (Index row = 0; row < rows; ++row) {
      const Expr x = cat({graph.lookup(left, row), graph.lookup(right, rows - 1 - row)});
      results.push_back(linear(x, weight, bias));
    }
    const Expr all = cat(results);
    sum(all * graph.constant(prepare(random_tensor(all.shape(), 5)))).backward();
    return {all.value(), left.grad(), right.grad(), weight.grad()};
  }
};

/// Updates a table that also serves as a weight, now in all its rows and now in a few. Returns
/// whether its products then always have the bits of those of a fresh copy.
inline bool products_follow_updates(Executor& executor) {
  ParameterSet parameters;
  const Parameter table = parameters.add("table", {101, 37}, init::uniform(1));
  Optimizer optimizer(executor, parameters, Sgd{.learning_rate = 0.5F});
  const auto products = [](Graph& graph, const Parameter& weight) {
    return cat({linear(graph.constant(random_tensor({37}, 1)), weight),
                matmul(graph.constant(random_tensor({101}, 2)), graph.parameter(weight))});
  };
  for (const Index row : {-1, 0, 47, -1, 100}) {
    Graph graph(executor), after(executor);
    sum(tanh(row < 0 ? products(graph, table) : graph.lookup(table, row))).backward();
    optimizer.step();
    const Parameter copy("copy", table.value());
    if (!same_bits(products(after, table).value(), products(after, copy).value())) return false;
  }
  return true;
}

}  // namespace copse
