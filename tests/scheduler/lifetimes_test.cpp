#include "tests/support/errors.h"
#include "tests/support/forest.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("only what a value needs runs, and only once") {
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.input({1, 2});
  const Expr doubled = x + x;
  const Expr unwanted = exp(x);
  CHECK(executor.profile().kernels == 0);
  doubled.value();
  doubled.value();
  CHECK(executor.profile().kernels == 1);
  CHECK(sum(doubled).item() == 6);
  CHECK(profile_of(executor, "add").nodes == 1);
  CHECK(profile_of(executor, "exp").nodes == 0);
  CHECK(unwanted.value()[0] == doctest::Approx(std::exp(1)));
}

TEST_CASE("a value that was never stored is recomputed to the same bits, and counted") {
  const TestModel model(8);
  const auto hidden_gate = [&](Executor& executor, bool reuse_memory) {
    Graph graph(executor);
    const Expr gate = sigmoid(model.classifier(model.embedding(graph, 3)));
    const Expr output = tanh(gate) * 2;
    reuse_memory ? static_cast<void>(graph.infer({&output, 1})) : graph.evaluate({&output, 1});
    executor.reset_profile();
    return gate.value();
  };
  Executor unfused({.fusion = false});
  const Tensor stored = hidden_gate(unfused, false);
  CHECK(unfused.profile().recomputed_ops == 0);
  Executor fused;
  CHECK(same_bits(hidden_gate(fused, false), stored));
  CHECK(fused.profile().recomputed_ops == 1);
  CHECK(same_bits(hidden_gate(fused, true), stored));
  CHECK(fused.profile().recomputed_ops == 2);
}

TEST_CASE("a backward pass after an evaluation runs no tall product again") {
  ParameterSet parameters;
  const Linear first(parameters, "first", 32, 32), second(parameters, "second", 32, 32);
  const auto flops = [&](bool evaluates_first) {
    Executor executor;
    Graph graph(executor);
    const Expr loss = sum(tanh(second(relu(first(graph.constant(random_tensor({4000, 32}, 1)))))));
    if (evaluates_first) loss.value();
    loss.backward();
    const Profile profile = executor.profile();
    return profile.forward.flops + profile.backward.flops;
  };
  CHECK(flops(true) == flops(false));
}

TEST_CASE("a loop that reads as it goes recomputes each step at most once") {
  const auto recomputed = [](Index steps, bool infer) {
    Executor executor;
    Graph graph(executor);
    Expr state = graph.input({1, 2});
    for (Index t = 0; t < steps; ++t) {
      state = sigmoid(state);
      const Expr output = tanh(state);
      infer ? static_cast<void>(graph.infer({&output, 1})) : graph.evaluate({&output, 1});
    }
    return executor.profile().recomputed_ops;
  };
  CHECK(recomputed(100, false) == 99);
  CHECK(recomputed(100, true) == 99);
}

TEST_CASE("a stored concatenation outlasts a change of what it was made from") {
  Executor executor;
  Graph graph(executor);
  Parameter table("table", {{1, 1}, {2}});
  const Expr joined = cat({graph.lookup(table, 0), graph.input({3})});
  joined.value();
  table.assign({{1, 1}, {0}});
  CHECK(linear(joined, Parameter("weight", {{1, 2}, {10, 1}})).item() == 23);
}

TEST_CASE("any node's state can be read, attended over and differentiated afterwards") {
  const TestModel model(8);
  const auto forest = random_forest(6, 50);
  const auto run = [&](const ExecutorOptions& options) {
    Executor executor(options);
    Graph graph(executor);
    std::vector<std::vector<Expr>> trees;
    for (const TestTree& tree : forest) trees.push_back(model.logits(graph, tree));
    std::vector<Expr> roots;
    for (const auto& nodes : trees) roots.push_back(nodes.back());
    graph.evaluate(roots);

    const std::vector<Expr>& nodes = trees[2];
    std::vector<Tensor> results;
    for (const Expr node : nodes) results.push_back(node.value());
    const Expr states = reshape(cat(nodes), {std::ssize(nodes), TestModel::kLabels});
    cross_entropy(matmul(softmax(matmul(states, nodes.back())), states), 1).backward();
    for (Tensor& gradient : take_gradients(model.parameters)) results.push_back(gradient);
    return results;
  };
  CHECK(error(run({}), run(oracle_options())) < 1e-6);
}

TEST_CASE("a value that the loss ignores cannot spoil its bucket's gradients") {
  Executor executor;
  Graph graph(executor);
  const Parameter weight("weight", {{1, 1}, {2}});
  const std::vector results{linear(graph.input({kInfinity}), weight),
                            linear(graph.input({3}), weight)};
  graph.evaluate(results);
  results[1].backward();
  CHECK(weight.grad().item() == 3);
}

TEST_CASE("versions of a parameter never mix") {
  Executor executor;
  ParameterSet parameters;
  const Parameter weight = parameters.add("weight", {1, 1}, init::constant(2));
  Optimizer optimizer(executor, parameters, Sgd{1});
  Graph graph(executor);
  const Expr x = graph.input({3});
  const Expr loss = linear(x, weight);
  const Expr pending = linear(x + 1, weight);
  const Expr row = graph.lookup(weight, 0);
  loss.backward();
  optimizer.step();

  CHECK(loss.item() == 6);
  CHECK_FAILS(pending.item(), "linear: parameter 'weight' has changed since this was recorded");
  CHECK_FAILS(row.item(), "lookup: parameter 'weight' has changed");
  CHECK_FAILS(loss.backward(), "parameter 'weight' has changed");
  CHECK(weight.grad().item() == 0);
  CHECK((linear(x, weight) + loss).item() == -3 + 6);
}

TEST_CASE("an empty batch and a graph of leaves only") {
  Executor executor;
  Graph graph(executor);
  graph.evaluate({});
  CHECK(graph.infer({}).empty());
  CHECK(graph.explain({}).empty());

  const Parameter scalar("scalar", {{}, {5}});
  const Expr constant = graph.input({4});
  CHECK(graph.infer(std::vector{constant, graph.parameter(scalar)})[1].item() == 5);
  CHECK(executor.profile().kernels == 0);
  constant.backward();
  CHECK(scalar.grad().item() == 0);
  graph.parameter(scalar).backward();
  CHECK(scalar.grad().item() == 1);
}

TEST_CASE("a chain 100,000 deep runs, differentiates and is destroyed") {
  constexpr int kDepth = 100'000;
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    Graph graph(executor);
    const Parameter one("one", {{1, 1}, {1}});
    const Parameter step("step", {{1}, {1}});
    Expr x = graph.input({0});
    for (int i = 0; i < kDepth; ++i) x = relu(linear(x, one, step));
    x.backward();
    CHECK(x.item() == kDepth);
    CHECK(step.grad().item() == kDepth);
  }
}

TEST_CASE("a graph goes on after a round so deep that the passes free their arrays") {
  constexpr int kDepth = 70'000;
  Executor executor;
  Graph graph(executor);
  const Parameter one("one", {{1, 1}, {1}});
  const Parameter step("step", {{1}, {1}});
  Expr x = graph.input({0});
  for (int i = 0; i < kDepth; ++i) x = relu(linear(x, one, step));
  const Expr refused = index_select(x, 0, argmax(x, 0, true) + 1);
  CHECK_FAILS(refused.value(), "index 1 is outside an axis of extent 1");
  CHECK(x.item() == kDepth);
  const Expr later = linear(x + x, one, step);
  later.backward();
  CHECK(later.item() == 2 * kDepth + 1);
  CHECK(step.grad().item() == 2 * kDepth + 1);
}

TEST_CASE("a graph keeps its parameters and its executor's state alive") {
  auto executor = std::make_unique<Executor>();
  Graph graph(*executor);
  const Expr y = linear(graph.input({3}), Parameter("temporary", {{1, 1}, {2}}));
  executor.reset();
  CHECK(y.item() == 6);
}

TEST_CASE("executors share nothing") {
  const auto first_mask = [](Executor& executor) {
    Graph graph(executor);
    return dropout(graph.full({64}, 1), 0.5).value();
  };
  Executor first;
  Executor second;
  const Tensor mask = first_mask(first);
  CHECK(second.profile().recorded_ops == 0);
  CHECK(first_mask(second) == mask);
}

}  // namespace copse
