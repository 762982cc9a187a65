#include "tests/nn/fixture.h"
#include "tests/support/errors.h"
#include "tests/support/forest.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

Optimizer make_optimizer(Executor& executor, const ParameterSet& parameters, const Json& test) {
  const Json& settings = test.at("settings");
  const GradientOptions options{settings.value("clip_norm", kInfinity), settings.value("l2", 0.0F)};
  const float rate = settings.at("learning_rate");
  if (test.at("method") == "sgd") {
    return {executor, parameters, Sgd{rate, settings.at("momentum")}, options};
  }
  const float epsilon = settings.at("epsilon");
  if (test.at("method") == "adagrad") {
    return {executor, parameters, Adagrad{rate, epsilon}, options};
  }
  return {executor, parameters,
          Adam{rate, settings.at("beta1"), settings.at("beta2"), epsilon, settings["weight_decay"]},
          options};
}

void add_gradient(Executor& executor, const Parameter& parameter, const Tensor& gradient) {
  Graph graph(executor);
  sum(graph.parameter(parameter) * graph.constant(gradient)).backward();
}

void train(Executor& executor, const TestModel& model, Optimizer& optimizer, unsigned batch) {
  Graph graph(executor);
  model.loss(graph, random_forest(4, 50, batch)).backward();
  optimizer.step();
}

}  // namespace

TEST_CASE("every method matches PyTorch step by step") {
  const Json fixture = read_fixture("optimizers");
  std::vector<KernelSet> kernel_sets = tuned_kernel_sets();
  kernel_sets.push_back(KernelSet::reference);
  for (const KernelSet kernels : kernel_sets) {
    Executor executor({.kernels = kernels});
    for (const Json& test : fixture.at("cases")) {
      ParameterSet parameters;
      const Parameter weight = parameters.add({"weight", to_tensor(fixture.at("weight"))});
      Optimizer optimizer = make_optimizer(executor, parameters, test);
      for (std::size_t step = 0; step < fixture.at("gradients").size(); ++step) {
        INFO(test.at("name").dump(), ", step ", step, ", kernel set ", kernels);
        add_gradient(executor, weight, to_tensor(weight.shape(), fixture["gradients"][step]));
        optimizer.step();
        CHECK(optimizer.gradient_norm() ==
              doctest::Approx(fixture["gradient_norms"][step].get<double>()));
        CHECK(error(weight.value(), to_tensor(weight.shape(), test["weights"][step])) < 1e-6);
        CHECK(weight.grad() == Tensor(weight.shape()));
      }
    }
  }
}

TEST_CASE("a step touches only the rows and parameters that have a gradient") {
  Executor executor;
  ParameterSet parameters;
  const Parameter table = parameters.add("table", {3, 2}, init::constant(1));
  const Parameter unused = parameters.add("unused", {2}, init::constant(1));
  Optimizer optimizer(executor, parameters, Sgd{0.25, 0.5}, {.l2 = 1});
  for (const Index row : {2, 0}) {
    Graph graph(executor);
    sum(graph.lookup(table, row)).backward();
    optimizer.step();
  }
  CHECK(table.value() == Tensor({3, 2}, {0.5, 0.5, 1, 1, 0.5, 0.5}));
  CHECK(unused.value() == Tensor({2}, {1, 1}));
}

TEST_CASE("gradients add up over backward passes, sparse and dense") {
  Executor executor;
  const Parameter table("table", Tensor({3, 1}));
  Graph graph(executor);
  graph.lookup(table, 2).backward();
  graph.lookup(table, 2).backward();
  CHECK(table.grad() == Tensor({3, 1}, {0, 0, 2}));
  (sum(linear(graph.input({10}), table)) + sum(graph.lookup(table, 0))).backward();
  graph.lookup(table, 1).backward();
  CHECK(table.grad() == Tensor({3, 1}, {11, 11, 12}));
}

TEST_CASE("a parameter can be spared decay, and the rate can change") {
  Executor executor;
  ParameterSet parameters;
  const Parameter spared = parameters.add("spared", {1}, init::constant(1));
  const Parameter decayed = parameters.add("decayed", {1}, init::constant(1));
  Optimizer optimizer(executor, parameters, Sgd{}, {.l2 = 1});
  optimizer.exclude_from_decay(spared);
  optimizer.set_learning_rate(0.25);
  for (const Parameter& parameter : parameters) add_gradient(executor, parameter, {{1}, {1}});
  optimizer.step();
  CHECK(spared.value().item() == 0.75);
  CHECK(decayed.value().item() == 0.5);
  CHECK_FAILS(optimizer.exclude_from_decay({"other", {}}), "no parameter 'other'");
}

TEST_CASE("a gradient that is not finite changes nothing") {
  Executor executor;
  const TestModel model(8);
  Optimizer optimizer(executor, model.parameters, Adam{});
  train(executor, model, optimizer, 0);
  const TensorMap weights = model.parameters.state();
  const TensorMap moments = optimizer.state();
  for (const float bad : {kNaN, kInfinity}) {
    add_gradient(executor, model.classifier.bias, {{5}, {0, 0, 0, 0, bad}});
    CHECK_FAILS(train(executor, model, optimizer, 1),
                "gradient of 'classifier.bias' is not finite");
    CHECK(model.parameters.state() == weights);
    CHECK(optimizer.state() == moments);
  }
  train(executor, model, optimizer, 1);
  CHECK(model.parameters.state() != weights);
}

TEST_CASE("clipping tames a gradient whose square overflows") {
  Executor executor;
  ParameterSet parameters;
  const Parameter weight = parameters.add("weight", {2}, init::constant(0));
  Optimizer optimizer(executor, parameters, Sgd{1}, {.clip_norm = 5});
  add_gradient(executor, weight, {{2}, {3e30F, -4e30F}});
  optimizer.step();
  CHECK(optimizer.gradient_norm() == doctest::Approx(5e30));
  CHECK(error(weight.value(), {{2}, {-3, 4}}) < 1e-6);
}

TEST_CASE("training resumes from saved weights and moments to the same bits") {
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    const TestModel model(37);
    Optimizer optimizer(executor, model.parameters, Adam{});
    for (const unsigned batch : {0, 1}) train(executor, model, optimizer, batch);

    // The copy packs its weights afresh, while the original's were repacked by each step.
    TestModel copy(37, 99);
    Optimizer resumed(executor, copy.parameters, Adam{});
    copy.parameters.load(model.parameters.state());
    resumed.load(optimizer.state());
    train(executor, model, optimizer, 2);
    train(executor, copy, resumed, 2);
    CHECK(same_bits(weights_of(copy.parameters), weights_of(model.parameters)));
    CHECK_FAILS(resumed.load({}), "'classifier.bias.mean' [5] is missing");
  }
}

TEST_CASE("Adam counts its steps beyond what a float32 can") {
  Executor executor;
  ParameterSet parameters;
  const Linear layer(parameters, "l", 1, 1);
  Optimizer optimizer(executor, parameters, Adam{});
  TensorMap state = optimizer.state();
  state.at("l.bias.steps") = Tensor({}, {16'777'216.F});
  for (const Index expected : {16'777'217, 16'777'218}) {
    optimizer.load(state);
    add_gradient(executor, layer.bias, Tensor({1}, {1.F}));
    optimizer.step();
    state = optimizer.state();
    CHECK(state.at("l.bias.steps").item<Index>() == expected);
  }
  CHECK(state.at("l.weight.steps").dtype() == DType::float32);
  state.at("l.weight.steps") = Tensor({}, {-1.F});
  CHECK_FAILS(optimizer.load(state), "'l.weight.steps' is -1, expected a count");
}

TEST_CASE("settings out of range are refused") {
  Executor executor;
  const ParameterSet none;
  CHECK_FAILS(Optimizer(executor, none, Sgd{-1}), "learning_rate is -1");
  CHECK_FAILS(Optimizer(executor, none, Sgd{1, 1}), "momentum is 1");
  CHECK_FAILS(Optimizer(executor, none, Adagrad{1, 0}), "epsilon is 0");
  CHECK_FAILS(Optimizer(executor, none, Adam{.beta2 = kNaN}), "beta2 is nan");
  CHECK_FAILS(Optimizer(executor, none, Sgd{}, {.clip_norm = 0}), "clip_norm is 0");
}

}  // namespace copse
