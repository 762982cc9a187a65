// Whole plans on the GPU: their order, their launches, and what surrounds them.

#include <deque>
#include <sstream>
#include <thread>

#include "tests/devices/cuda/on_gpu.h"
#include "tests/ops/hypotenuse.h"
#include "tests/support/cell_models.h"
#include "tests/support/errors.h"
#include "tests/support/forest.h"
#include "tests/support/random_graph.h"
#include "tests/support/terms.h"

namespace copse {

TEST_CASE("random graphs give the reference's results, however they batch") {
  if (!has_gpu()) return;
  Executor oracle(oracle_options());
  std::deque<Executor> executors;
  for (const Policy policy : kPolicies) executors.emplace_back(on_gpu({.policy = policy}));
  executors.emplace_back(on_gpu({.fusion = false}));
  executors.emplace_back(on_gpu({.dedup = false}));
  for (unsigned seed = 0; seed < 400; ++seed) {
    const bool large = seed % 100 == 0;
    const RandomGraph graph(
        seed, {1 + seed % 41 + (seed % 3 == 0 ? 32 : 0), large ? 60U : 6U, large ? 40U : 12U});
    const auto expected = graph.run(oracle);
    for (const std::size_t index : {std::size_t{0}, 1 + seed % (executors.size() - 1)}) {
      INFO("seed ", seed, ", executor ", index);
      const auto found = graph.run(executors[index], seed % 2 == 1);
      REQUIRE(error(found.values, expected.values) < 1e-5);
      REQUIRE(error(found.gradients, expected.gradients) < 1e-5);
    }
  }
}

TEST_CASE("cells give the reference's results, also where their inner values spill") {
  if (!has_gpu()) return;
  Executor oracle(oracle_options()), gpu(on_gpu());
  for (const CellModel& model : cell_models()) {
    for (const Index width : {5, 70, 1100}) {
      INFO(model.name, ", width ", width);
      CHECK(error(model.run(gpu, width, 2), model.run(oracle, width, 2)) < 1e-5);
    }
  }
}

TEST_CASE("the binary tree-LSTM takes 2 launches a level, 4 in training, and one upload") {
  if (!has_gpu()) return;
  const TestModel model(16);
  std::mt19937 random(1);
  for (const std::size_t leaves : {8, 30, 200}) {
    std::vector<TestTree> forest;
    while (forest.size() < 16) forest.push_back(random_binary_tree(leaves, 50, random));
    const Index levels = levels_of(forest);
    for (const bool trains : {false, true}) {
      Executor executor(on_gpu());
      Graph graph(executor);
      const Expr loss = model.loss(graph, forest, trains ? 0.5F : 0);
      trains ? loss.backward() : graph.evaluate({&loss, 1});
      const Profile profile = executor.profile();
      INFO(levels, " levels, training: ", trains);
      CHECK(profile.launches > 2 * levels);
      CHECK(profile.launches <= (trains ? 4 * levels + 19 : 2 * levels + 6));
      CHECK(profile.uploads == 1);
      CHECK(profile.host_kernels == 0);
    }
  }
}

TEST_CASE("at bfloat16 the tree-LSTM has the CPU's results, in as many launches a level") {
  if (!has_gpu()) return;
  const TestModel model(21);
  const std::vector<TestTree> forest = random_forest(16, 50);
  const auto run = [&](Executor& executor) {
    Graph graph(executor);
    model.loss(graph, forest).backward();
    std::vector<Tensor> found = take_gradients(model.parameters);
    for (const Expr root : model.roots(graph, forest)) found.push_back(root.value());
    return found;
  };
  Executor cpu({.precision = Precision::bfloat16}), gpu(on_gpu({.precision = Precision::bfloat16}));
  Executor exact(on_gpu());
  // A last bit that differs in a sum may tip the next rounding.
  CHECK(error(run(gpu), run(cpu)) < 1e-3);
  run(exact);
  CHECK(gpu.profile().launches <= exact.profile().launches + 3);
}

TEST_CASE("a product's bias and input are right however its neighbours read and write them") {
  if (!has_gpu()) return;
  const auto run = [](const ExecutorOptions& options, Index width, Index samples) {
    ParameterSet parameters;
    const Linear first(parameters, "first", width, width),
        second(parameters, "second", 2 * width, width);
    Executor executor(options);
    Graph graph(executor);
    std::vector<Expr> hidden, outputs;
    const Tensor inputs = random_tensor({samples, width}, 1);
    const Expr shared = tanh(graph.constant(random_tensor({width}, 2)));
    for (Index i = 0; i < samples; ++i) {
      hidden.push_back(first(exp(select(graph.constant(inputs), 0, i))));
    }
    for (Index i = 0; i < samples; ++i) {
      // Several steps read each product, one of them out of order, and one row goes to every input.
      const Expr joined = second(cat({sigmoid(hidden[i]), shared}));
      outputs.insert(outputs.end(),
                     {tanh(joined) + hidden[samples - 1 - i], first(hidden[i]), joined});
    }
    sum(sum(outputs)).backward();
    std::vector<Tensor> found = take_gradients(parameters);
    for (const Expr each : hidden) outputs.push_back(each);
    for (const Tensor& value : graph.infer(outputs)) found.push_back(value);
    return found;
  };
  for (const auto& [width, samples] : {std::pair{3, 300}, {40, 7}, {200, 2}}) {
    INFO(samples, " samples of width ", width);
    CHECK(error(run(on_gpu(), width, samples), run(oracle_options(), width, samples)) < 1e-5);
  }
}

TEST_CASE("values of all sizes can be read, in any order and after later plans") {
  if (!has_gpu()) return;
  Executor executor(on_gpu());
  Graph graph(executor);
  std::vector<Tensor> expected;
  std::vector<Expr> values;
  for (const Index width : {1000, 0, 50'000, 3}) {
    for (int i = 0; i < 40; ++i) {
      expected.push_back(random_tensor({width}, i));
      values.push_back(-(-graph.constant(expected.back())));
    }
    graph.evaluate(values);
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t next = i * 67 % values.size();
    CHECK(values[next].value() == expected[next]);
  }
  CHECK(values[0].device() == DeviceKind::cuda);
}

TEST_CASE("a store keeps its values on the GPU, through evictions too") {
  if (!has_gpu()) return;
  Executor gpu(on_gpu()), cpu;
  ValueStore roomy(gpu, std::size_t{8} << 20U), small(gpu, 4000);
  CHECK(error(read_in_many_ways(gpu, &roomy), read_in_many_ways(cpu, nullptr)) < 1e-5);
  const TermNet net(90);
  const std::vector<Tensor> expected = net.states(cpu);
  for (Index id = 0; id < 90; id += 2) {
    Graph graph(gpu);
    REQUIRE(error(net.fold(graph, small, id).value(), expected[id]) < 1e-5);
  }
  CHECK(small.stats().evictions > 0);
  CHECK(small.stats().hits > small.stats().misses / 2);
}

TEST_CASE("a custom op runs on the host, and the profile says so") {
  if (!has_gpu()) return;
  const Parameter weight("weight", random_tensor({3, 5}, 1));
  const auto run = [&](Executor& executor) {
    Graph graph(executor);
    const Expr result = tanh(hypotenuse(exp(graph.lookup(weight, 2)), graph.lookup(weight, 0)));
    sum(result).backward();
    std::vector found{result.value(), weight.grad()};
    Parameter(weight).zero_grad();
    return found;
  };
  Executor executor(on_gpu());
  Executor cpu;
  CHECK(error(run(executor), run(cpu)) < 1e-6);
  CHECK(executor.profile().host_kernels == 3);
  std::ostringstream text;
  text << executor.profile();
  CHECK(text.str().find("3 kernels run on the host") != std::string::npos);
}

TEST_CASE("a trace times each step on its stream") {
  if (!has_gpu()) return;
  const TestModel model(16);
  Executor executor(on_gpu({.profiling = Profiling::trace}));
  Graph graph(executor);
  model.loss(graph, random_forest(8, 50)).backward();
  const Profile profile = executor.profile();
  CHECK(profile.forward.kernel_seconds > 0);
  CHECK(profile.backward.kernel_seconds > 0);
  CHECK(profile.critical_path_seconds <= profile.kernel_seconds);
  CHECK(profile.utilisation <= 1);
  CHECK(to_chrome_trace(profile).find(R"("name":"stream 1")") != std::string::npos);
}

TEST_CASE("check_finite names the op on the GPU too") {
  if (!has_gpu()) return;
  Executor executor(on_gpu({.check_finite = true}));
  Graph graph(executor);
  graph.begin_sample(4);
  CHECK_FAILS(tanh(log(graph.input({-1}))).value(), "log: its result holds NaN in sample 4");
}

TEST_CASE("threads share an executor, and the queue serves from it") {
  if (!has_gpu()) return;
  const TestModel model(16);
  const auto forest = random_forest(12, 50);
  const auto roots = [&](Executor& executor) {
    Graph graph(executor);
    return graph.infer(model.roots(graph, forest));
  };
  Executor cpu;
  const std::vector<Tensor> expected = roots(cpu);
  Executor executor(on_gpu());
  std::array<float, 3> worst{};
  {
    std::vector<std::jthread> threads;
    for (float& own : worst) {
      threads.emplace_back([&] {
        for (int round = 0; round < 10; ++round) {
          own = std::max(own, error(roots(executor), expected));
        }
      });
    }
    RequestQueue queue(executor);
    for (std::size_t i = 0; i < forest.size(); ++i) {
      auto answer = queue.submit(
          [&](Graph& graph) { return std::vector{model.logits(graph, forest[i]).back()}; });
      CHECK(error(answer.get()[0], expected[i]) < 1e-5);
    }
  }
  CHECK(std::ranges::max(worst) < 1e-5);
}

TEST_CASE("a GPU that is not there is an error") {
  CHECK_FAILS(Executor(on_gpu({.cuda = {.ordinal = 1000}})), "no CUDA device");
  CHECK_FAILS(Executor(on_gpu({.cuda = {.ordinal = -1}})), "no CUDA device");
}

}  // namespace copse
