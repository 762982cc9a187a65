#include "tests/support/errors.h"
#include "tests/support/forest.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("a traced tree-LSTM has the plain one's bits, gradients and kernels in fewer nodes") {
  const TestModel model(12);
  const Traced<4, 2> traced([&](Expr h_left, Expr c_left, Expr h_right, Expr c_right) {
    const auto [h, c] = model.cell.inner({h_left, c_left}, {h_right, c_right});
    return std::array{h, c};
  });
  const auto forest = random_forest(10, 30);
  const auto run = [&](bool use_trace) {
    Executor executor;
    Graph graph(executor);
    std::vector<Expr> outputs;
    for (const TestTree& tree : forest) {
      std::vector<LstmState> states;
      for (const auto& [word, children] : tree) {
        if (children.empty()) {
          states.push_back(model.cell.leaf(model.embedding(graph, word)));
          continue;
        }
        const LstmState left = states[children[0]];
        const LstmState right = states[children[1]];
        if (use_trace) {
          const auto [h, c] = traced(left.h, left.c, right.h, right.c);
          states.push_back({h, c});
        } else {
          states.push_back(model.cell.inner(left, right));
        }
      }
      outputs.push_back(states.back().h);
    }
    const std::vector<Tensor> values = values_of(outputs);
    const Profile profile = executor.profile();
    sum(sum(outputs)).backward();
    return std::tuple(values, take_gradients(model.parameters), profile);
  };
  const auto [plain_values, plain_gradients, plain] = run(false);
  const auto [values, gradients, profile] = run(true);
  CHECK(same_bits(values, plain_values));
  CHECK(error(gradients, plain_gradients) < 1e-6);
  CHECK(profile.kernels == plain.kernels);
  CHECK(profile.recorded_ops < plain.recorded_ops * 6 / 10);
}

TEST_CASE("a cell is traced once per shapes, across graphs, and a call is one node") {
  int traces = 0;
  const Traced<1> twice([&](Expr x) {
    ++traces;
    return sum({x, x});
  });
  Executor executor;
  for (const float value : {1.0F, 2.0F}) {
    Graph graph(executor);
    CHECK(twice(twice(graph.input({value}))).item() == 4 * value);
    CHECK(graph.size() == 3);
    CHECK(twice(graph.full({1, 2}, value)).value() == Tensor({1, 2}, {2 * value, 2 * value}));
  }
  CHECK(traces == 2);
}

TEST_CASE("a cell may nest, ignore or return its inputs, and use constants and parameters") {
  Parameter table("table", {{2, 2}, {1, 2, 3, 4}});
  const Traced<1> shift([&](Expr x) { return x + x.graph().lookup(table, 1); });
  const Traced<2, 3> outer([&](Expr x, Expr /*unused*/) {
    return std::array{x, shift(x) * 2, sum(x.graph().parameter(table))};
  });
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.input({10, 20});
  const auto [same, shifted, total] = outer(x, x);
  CHECK(same.value() == x.value());
  CHECK(shifted.value() == Tensor({2}, {26, 48}));
  CHECK(total.value() == Tensor({}, {10}));

  table.assign({{2, 2}, {0, 0, 1, 1}});
  CHECK(outer(x, x)[1].value() == Tensor({2}, {22, 42}));
}

TEST_CASE("an output that a sample does not use adds nothing to its gradient") {
  const Traced<1, 2> cell([](Expr x) { return std::array{x * 2, sqrt(x)}; });
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    Graph graph(executor);
    const Expr zero = graph.parameter(Tensor({}, {0}));
    const Expr four = graph.parameter(Tensor({}, {4}));
    (cell(zero)[0] + cell(four)[1]).backward();
    CHECK(zero.grad().value().item() == 2);
    CHECK(four.grad().value().item() == 0.25);
  }
}

TEST_CASE("what a trace cannot hold throws") {
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.input({1});
  const auto trace = [&](const auto& function) { return Traced<1>(function)(x); };
  CHECK_FAILS(trace([](Expr y) { return y.item() > 0 ? y : -y; }), "must not read a value");
  CHECK_FAILS(trace([](Expr y) { return dropout(y, 0.5); }), "must not draw random numbers");
  CHECK_FAILS(trace([](Expr y) { return y.graph().input({2}); }), "must not copy in a constant");
  CHECK_FAILS(trace([&](Expr y) { return y + x; }), "another graph");
  CHECK_FAILS(trace([&](Expr /*y*/) { return x; }), "another graph");

  Expr escaped;
  const Traced<1> leaky([&](Expr y) { return escaped = -y; });
  CHECK(leaky(x).item() == -1);
  CHECK_FAILS(escaped.value(), "stale Expr");
}

}  // namespace copse
