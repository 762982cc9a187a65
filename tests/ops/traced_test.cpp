#include "tests/ops/op_trial.h"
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

TEST_CASE("a cell draws the masks that its function would, in one node on vectors") {
  const auto function = [](Expr x) {
    dropout(x, 0.9);  // Unused, but it takes its turn.
    return dropout(x, 0.5) + 2 * dropout(x, 0.25);
  };
  const Traced<1> cell(function);
  for (const Shape& shape : {Shape{40}, Shape{3, 20}}) {
    const auto run = [&](const auto& apply) {
      Executor executor({.seed = 7});
      Graph graph(executor);
      const Expr x = graph.parameter(random_tensor(shape, 0));
      const Index before = graph.size();
      std::vector<Expr> results;
      for (std::uint32_t sample = 0; sample < 6; ++sample) {
        graph.begin_sample(sample / 2);
        results.push_back(apply(x));
      }
      const Index nodes = graph.size() - before;
      sum(sum(results)).backward();
      return std::tuple(values_of(results), x.grad().value(), nodes);
    };
    const auto [values, gradient, nodes] = run(cell);
    const auto [plain_values, plain_gradient, plain_nodes] = run(function);
    CHECK(same_bits(values, plain_values));
    CHECK(values[0] != values[1]);
    check_agree({gradient}, {plain_gradient}, DType::float32);
    CHECK((shape.rank() == 1 ? nodes == 6 : nodes < plain_nodes));
  }
}

TEST_CASE("a cell takes ids and labels as data") {
  Parameter table("table", random_tensor({5, 3}, 0));
  const Traced<2> cell([&](Expr word, Expr label) {
    return cross_entropy(tanh(word.graph().lookup(table, word)), label, {}, Reduction::sum);
  });
  const auto run = [&](const auto& apply, Policy policy) {
    Executor executor({.policy = policy});
    Graph graph(executor);
    std::vector<Expr> losses;
    for (const Index i : {0, 4, 2, 4, 3}) losses.push_back(apply(graph, i, i % 3));
    CHECK(graph.size() == 3 * 5);
    sum(losses).backward();
    const Tensor gradient = table.grad();
    table.zero_grad();
    return std::pair(values_of(losses), gradient);
  };
  const auto traced = [&](Graph& graph, Index word, Index label) {
    return cell(graph.index(word), graph.index(label));
  };
  const auto plain = [&](Graph& graph, Index word, Index label) {
    return cross_entropy(tanh(graph.lookup(table, word)), label);
  };
  for (const Policy policy : kPolicies) {
    CHECK(same_bits(run(traced, policy).first, run(plain, policy).first));
    check_agree({run(traced, policy).second}, {run(plain, policy).second}, DType::float32);
  }

  Executor executor;
  Graph graph(executor);
  CHECK(traced(graph, 1, -100).item() == 0);
  CHECK_FAILS(traced(graph, 5, 0).item(), "index 5 is outside");
  CHECK_FAILS(traced(graph, 0, 3).item(), "index 3 is outside");
  CHECK(cell(argmax(graph.input({0, 9})), graph.index(2)).item() ==
        doctest::Approx(plain(graph, 1, 2).item()));
}

TEST_CASE("K-FAC sees each lookup of a cell") {
  const auto preconditioned = [](bool is_traced) {
    ParameterSet parameters;
    const Embedding embedding(parameters, "embedding", 4, 3, init::normal(1));
    const Traced<1> cell([&](Expr word) { return tanh(embedding(word.graph(), word)); });
    Executor executor;
    Kfac kfac(executor, parameters);
    Graph graph(executor);
    std::vector<Expr> terms;
    for (const Index i : {0, 2, 2}) {
      terms.push_back(is_traced ? cell(graph.index(i)) : tanh(embedding(graph, i)));
    }
    sum(sum(terms)).backward();
    kfac.precondition(3, 0.1F);
    CHECK(kfac.blocks().at(0).uses == 3);
    return embedding.weight.grad();
  };
  check_agree({preconditioned(true)}, {preconditioned(false)}, DType::float32);
}

TEST_CASE("a call is not mistaken for the one before it") {
  Parameter table("table", Tensor({3, 1}, {1, 2, 3}));
  const Traced<2> scale([&](Expr x, Expr row) { return x * x.graph().lookup(table, row); });
  Executor executor;
  Graph graph(executor);
  const Expr one = graph.input({1}), two = graph.input({1, 10});
  CHECK(scale(one, graph.index(1)).item() == 2);
  CHECK(scale(one, graph.index(1) + 1).item() == 3);  // A row that is computed.
  CHECK(sum(scale(two, graph.index(1))).item() == 22);
  CHECK(scale(two, graph.index(1)).requires_grad());
  {
    const NoGrad off(graph);
    CHECK_FALSE(scale(two, graph.index(1)).requires_grad());
  }
  CHECK(scale(two, graph.index(1)).requires_grad());
  table.assign(Tensor({3, 1}, {4, 5, 6}));
  CHECK(sum(scale(two, graph.index(1))).item() == 55);
}

TEST_CASE("a traced function may take and give any number of values") {
  const TracedFunction reversed(
      [](std::span<const Expr> inputs) { return std::vector(inputs.rbegin(), inputs.rend()); });
  Executor executor;
  Graph graph(executor);
  const Expr one = graph.input({1}), two = graph.input({2});
  CHECK(reversed({one, two, two}).at(2).item() == 1);
  CHECK(Traced<2, 2>(reversed)(one, two)[0].item() == 2);
  CHECK_FAILS(Traced<2>{reversed}(one, two), "there are 2 outputs, but it was declared with 1");
  CHECK_FAILS(Traced<1>([](Expr x) { return x; }).function()({one, two}), "there are 2 inputs");
  CHECK_FAILS(reversed({}), "needs at least one input");
}

TEST_CASE("what a trace cannot hold throws") {
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.input({1});
  const auto trace = [&](const auto& function) { return Traced<1>(function)(x); };
  CHECK_FAILS(trace([](Expr y) { return y.item() > 0 ? y : -y; }), "must not read a value");
  CHECK_FAILS(trace([](Expr y) { return y.graph().input({2}); }), "must not copy in a constant");
  CHECK_FAILS(trace([&](Expr y) { return y + x; }), "another graph");
  CHECK_FAILS(trace([&](Expr /*y*/) { return x; }), "another graph");

  Expr escaped;
  const Traced<1> leaky([&](Expr y) { return escaped = -y; });
  CHECK(leaky(x).item() == -1);
  CHECK_FAILS(escaped.value(), "stale Expr");
}

}  // namespace copse
