// Optimizers on the GPU, and parameters that move between it and the host.

#include "tests/devices/cuda/on_gpu.h"
#include "tests/support/errors.h"
#include "tests/support/forest.h"

namespace copse {
namespace {

void add_gradient(Executor& executor, const TestModel& model, unsigned batch) {
  Graph graph(executor);
  graph.set_random_step(batch);
  model.loss(graph, random_forest(6, 200, batch), 0.25F).backward();
}

/// The norms of some steps, the weights after them, and the optimizer's state.
template <class Method>
std::vector<Tensor> train(const ExecutorOptions& options, const Method& method) {
  const TestModel model(40);
  Executor executor(options);
  Optimizer optimizer(executor, model.parameters, method, {.clip_norm = 0.3F, .l2 = 1e-2F});
  std::vector<float> norms;
  for (unsigned batch = 0; batch < 6; ++batch) {
    add_gradient(executor, model, batch);
    optimizer.step();
    if (batch % 3 == 2) norms.push_back(static_cast<float>(optimizer.gradient_norm()));
  }
  std::vector<Tensor> found = weights_of(model.parameters);
  found.emplace_back(Shape{std::ssize(norms)}, norms);
  for (const auto& [name, tensor] : optimizer.state()) found.push_back(tensor);
  return found;
}

}  // namespace

TEST_CASE("the tree-LSTM trains as on the CPU, with every optimizer, and repeatably") {
  if (!has_gpu()) return;
  const auto check = [](const auto& method) {
    const std::vector<Tensor> found = train(on_gpu(), method);
    CHECK(error(found, train({}, method)) < 1e-5);
    CHECK(same_bits(found, train(on_gpu(), method)));
  };
  check(Sgd{0.5F});
  check(Sgd{0.5F, 0.9F});
  // With a tiny epsilon, these two would blow up the rounding of gradients near 0.
  check(Adagrad{0.05F, 1e-3F});
  check(Adam{.learning_rate = 0.01F, .epsilon = 1e-3F, .weight_decay = 0.1F});
}

TEST_CASE("groups that are recorded in parallel train and predict as on the CPU") {
  if (!has_gpu()) return;
  const auto run = [](const ExecutorOptions& options) {
    const TestModel model(24);
    const std::vector<TestTree> forest = random_forest(12, 50);
    Executor executor(options);
    Optimizer optimizer(executor, model.parameters, Sgd{0.1F});
    const auto loss = [&](Graph& graph, Index i) { return model.loss(graph, {&forest[i], 1}); };
    for (int step = 0; step < 3; ++step) {
      parallel_backward(executor, std::ssize(forest), loss, {.samples_per_group = 3});
      optimizer.step();
    }
    std::vector<Tensor> found = weights_of(model.parameters);
    const auto logits = [&](Graph& graph, Index i) { return model.logits(graph, forest[i]); };
    for (const std::vector<Tensor>& of_tree :
         parallel_infer(executor, std::ssize(forest), logits, {.samples_per_group = 3})) {
      found.push_back(of_tree.back());
    }
    return found;
  };
  const std::vector<Tensor> found = run(on_gpu({.threads = 4}));
  CHECK(error(found, run({})) < 1e-5);
  CHECK(error(found, run(on_gpu({.threads = 1}))) < 1e-6);
}

TEST_CASE("K-FAC trains as on the CPU") {
  if (!has_gpu()) return;
  const auto run = [](const ExecutorOptions& options) {
    const TestModel model(12);
    Executor executor(options);
    Optimizer optimizer(executor, model.parameters, Sgd{Kfac::kLearningRate});
    Kfac kfac(executor, model.parameters, {.first_interval = 2});
    for (unsigned batch = 0; batch < 4; ++batch) {
      add_gradient(executor, model, batch);
      kfac.precondition(6, Kfac::kLearningRate);
      optimizer.step();
    }
    return weights_of(model.parameters);
  };
  CHECK(error(run(on_gpu()), run({})) < 1e-5);
}

TEST_CASE("a parameter follows whichever executor uses it") {
  if (!has_gpu()) return;
  const auto run = [](const std::array<ExecutorOptions, 3>& options) {
    const TestModel model(12);
    for (unsigned round = 0; round < 6; ++round) {
      std::array executors{Executor(options[round % 3]), Executor(options[round / 2])};
      Optimizer optimizer(executors[round % 2], model.parameters, Sgd{0.5F});
      add_gradient(executors[0], model, round);
      add_gradient(executors[1], model, round + 10);
      optimizer.step();
      if (round == 2) model.parameters["leaf.bias"].assign(random_tensor({36}, 1));
    }
    return weights_of(model.parameters);
  };
  CHECK(error(run({on_gpu(), on_gpu(), {}}), run({})) < 1e-5);
}

TEST_CASE("an optimizer's state moves between devices") {
  if (!has_gpu()) return;
  const auto run = [](const ExecutorOptions& first, const ExecutorOptions& second) {
    const TestModel model(12);
    TensorMap state;
    for (const ExecutorOptions& options : {first, second, first}) {
      Executor executor(options);
      Optimizer optimizer(executor, model.parameters,
                          Adam{.learning_rate = 0.01F, .epsilon = 1e-3F});
      if (!state.empty()) optimizer.load(state);
      add_gradient(executor, model, 1);
      optimizer.step();
      state = optimizer.state();
    }
    return weights_of(model.parameters);
  };
  CHECK(error(run(on_gpu(), {}), run({}, {})) < 1e-5);
}

TEST_CASE("a gradient that is not finite changes nothing, and is reported by the next call") {
  if (!has_gpu()) return;
  ParameterSet parameters;
  const Parameter good = parameters.add("good", {3}, init::constant(1));
  const Parameter bad = parameters.add("bad", {5000}, init::constant(1));
  Executor executor(on_gpu());
  Optimizer optimizer(executor, parameters, Adam{0.25F});
  const auto add_gradients = [&](float slope) {
    Graph graph(executor);
    (sum(graph.parameter(good)) + sum(graph.parameter(bad) * slope)).backward();
  };
  const std::vector<Tensor> start = weights_of(parameters);
  const TensorMap state = optimizer.state();

  add_gradients(kInfinity);
  optimizer.step();
  CHECK(same_bits(weights_of(parameters), start));
  CHECK(optimizer.state() == state);
  add_gradients(1e30F);
  CHECK_FAILS(optimizer.step(), "the gradient of 'bad' is not finite");
  CHECK(good.grad() == Tensor({3}, {1, 1, 1}));
  optimizer.step();
  CHECK(optimizer.gradient_norm() == doctest::Approx(1e30 * std::sqrt(5000)));
  CHECK(good.value()[0] == doctest::Approx(0.75));
}

}  // namespace copse
