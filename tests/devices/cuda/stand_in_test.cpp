// What only the stand-in can show: what was asked of the driver, and what follows a refusal.

#include "tests/devices/cuda/stand_in.h"

#include <set>

#include "devices/cuda/memory.h"
#include "tests/devices/cuda/on_gpu.h"
#include "tests/ops/hypotenuse.h"
#include "tests/support/errors.h"
#include "tests/support/forest.h"

namespace copse {
namespace {

using stand_in::Ledger;
using stand_in::ledger;

struct Training {
  void step(Graph& graph) {
    graph.clear();
    model.loss(graph, forest).backward();
    optimizer.step();
  }

  TestModel model{16};
  std::vector<TestTree> forest = random_forest(8, 50);
  Executor executor{on_gpu()};
  Optimizer optimizer{executor, model.parameters, Adagrad{}};
};

}  // namespace

TEST_CASE("the stand-in exposes a missing event, and keeps cuBLAS's rules") {
  using namespace detail::cuda;
  const auto driver = open_driver(0, false);
  const Memory memory(driver, 4);
  const Stream side = driver->open_stream();
  const auto outcomes = [&](bool ordered) {
    std::set<bool> zeroed;
    for (int round = 0; round < 50; ++round) {
      memory.write(std::array{1.0F});
      driver->zero(side, memory.address(), sizeof(float));
      const auto event = driver->make_event(false);
      event->record(side);
      if (ordered) event->hold(kMainStream);
      float value = 0;
      memory.read({&value, 1});
      zeroed.insert(value == 0);
      driver->wait(side);
    }
    return zeroed;
  };
  CHECK(outcomes(true) == std::set{true});
  CHECK(outcomes(false) == std::set{false, true});

  const Gemm::Matrix square{memory.address(), 2};
  CHECK_THROWS_AS(driver->multiply(side, {2, 2, 2, {memory.address(), 1}, square, square}),
                  std::logic_error);
  CHECK_THROWS_AS(driver->multiply(side, {2, 3, 2, square, square, square}), std::logic_error);
  CHECK_THROWS_AS(driver->launch(0, {Kernel::update, 0, 32, 0, memory.address()}),
                  std::logic_error);
}

TEST_CASE(
    "a warm training step uploads twice from pinned memory, and waits for no work of its own") {
  Training training;
  Graph graph(training.executor);
  for (int warm = 0; warm < 3; ++warm) training.step(graph);
  training.optimizer.gradient_norm();
  training.executor.reset_profile();

  ledger().busy_streams.clear();
  const Ledger before = ledger();
  training.step(graph);
  CHECK(ledger().waits == before.waits);
  CHECK(ledger().allocations == before.allocations);
  CHECK(ledger().uploads == before.uploads + 2);  // The plan's, and the optimizer's.
  CHECK(ledger().pinned_uploads == before.pinned_uploads + 2);
  CHECK(ledger().downloads == before.downloads + 1);  // The norms.
  CHECK(ledger().launches == before.launches + training.executor.profile().launches + 3);
  CHECK(ledger().busy_streams.size() > 2);  // The optimizer's, and several of the graph's.
  CHECK(ledger().ranges == before.ranges + training.executor.profile().kernels + 1);
  CHECK(ledger().open_ranges == 0);
}

TEST_CASE("the next batch is queued while this one runs, and a batch's rows are read at once") {
  Training training;
  std::array graphs{Graph(training.executor), Graph(training.executor)};
  std::array<std::vector<Expr>, 2> roots;
  const auto queue_both = [&] {
    for (const std::size_t i : {0, 1}) {
      graphs[i].clear();
      roots[i] = training.model.roots(graphs[i], training.forest);
      const Expr picked =
          index_select(roots[i][0], 0, graphs[i].constant(Tensor({1}, std::vector<Index>{2})));
      roots[i].push_back(picked);
      graphs[i].evaluate(roots[i]);
      roots[i].pop_back();
    }
  };
  queue_both();
  roots[1][0].value();

  const Ledger before = ledger();
  queue_both();
  CHECK(ledger().waits == before.waits);
  CHECK(same_bits(values_of(roots[0]), values_of(roots[1])));
  CHECK(ledger().downloads == before.downloads + 2);
}

TEST_CASE("graphs have streams of their own, and one's plan does not wait for another's") {
  Executor executor(on_gpu());
  std::array graphs{Graph(executor), Graph(executor)};
  const auto queue = [](Graph& graph, int steps) {
    graph.clear();
    Expr x = graph.input({1, 2});
    for (int step = 0; step < steps; ++step) x = sum({x, -x, x});
    ledger().busy_streams.clear();
    graph.evaluate({&x, 1});
    return x;
  };
  for (Graph& graph : graphs) queue(graph, 3000).value();  // Growing memory would wait for all.

  const Expr slow = queue(graphs[0], 3000);
  const auto of_slow = ledger().busy_streams;
  const Expr quick = queue(graphs[1], 1);
  CHECK_FALSE(of_slow.contains(*ledger().busy_streams.begin()));
  const std::int64_t before = ledger().kernels_run;
  CHECK(quick.to_vector() == std::vector<float>{1, 2});
  CHECK(ledger().kernels_run - before < 3000);
  CHECK(slow.to_vector() == std::vector<float>{1, 2});
  CHECK(ledger().kernels_run - before > 3000);
}

TEST_CASE("an update waits for the plans of other graphs that read the weights") {
  Executor executor(on_gpu());
  ParameterSet parameters;
  const Parameter weight = parameters.add("weight", {1, 1}, init::constant(1));
  Optimizer optimizer(executor, parameters, Sgd{1});
  std::array graphs{Graph(executor), Graph(executor)};
  for (const float value : {1.0F, -1.0F, 1.0F, -1.0F}) {
    for (Graph& graph : graphs) graph.clear();
    Expr x = graphs[0].input({1});
    for (int step = 0; step < 501; ++step) x = linear(x, weight);
    graphs[0].evaluate({&x, 1});
    (graphs[1].parameter(weight) * (2 * value)).backward();
    optimizer.step();
    CHECK(x.item() == value);
  }
}

TEST_CASE("the host may get many plans ahead without spoiling their uploads") {
  Executor executor(on_gpu());
  const Parameter weight("weight", Tensor(Shape{1}));
  Graph graph(executor);
  for (int i = 1; i <= 20; ++i) {
    graph.clear();
    (graph.parameter(weight) * graph.input({static_cast<float>(i)})).backward();
  }
  CHECK(weight.grad()[0] == 210);
}

TEST_CASE(
    "running out of memory at any point is an error, and trying again gives the same weights") {
  const auto train = [](std::int64_t room, int& failures) {
    Training training;
    Graph graph(training.executor);
    const Expr loss = training.model.loss(graph, training.forest);
    const auto insist = [&](const auto& action) {
      try {
        action();
      } catch (const Error& error) {
        CHECK(std::string_view(error.what()).ends_with("out of memory"));
        ++failures;
        ledger().capacity = Ledger::kNever;
        action();
      }
    };
    ledger().capacity = ledger().bytes_held + room;
    insist([&] { loss.backward(); });
    insist([&] { training.optimizer.step(); });
    ledger().capacity = Ledger::kNever;
    return weights_of(training.model.parameters);
  };
  int failures = 0;
  const std::vector<Tensor> expected = train(1 << 30, failures);
  for (std::int64_t room = 0, tries = 0; failures == tries; room += 16'000, ++tries) {
    CHECK(same_bits(train(room, failures), expected));
  }
  CHECK(failures > 10);
}

TEST_CASE("a custom op's operands come down without the padding between them") {
  Executor executor(on_gpu());
  Graph graph(executor);
  const Expr side = hypotenuse(graph.input({3, 5, 8}), graph.input({4, 12, 15}));
  const std::int64_t before = ledger().poison_downloads;
  CHECK(side.to_vector() == std::vector<float>{5, 13, 17});
  CHECK(ledger().poison_downloads == before);

  float unwritten = 0;
  detail::cuda::Memory(detail::cuda::open_driver(0, false), 1).read({&unwritten, 1});
  CHECK(ledger().poison_downloads == before + 1);
}

TEST_CASE("a launch that fails reaches the caller, and the executor stays usable") {
  Training training;
  Graph graph(training.executor);
  const auto gradients = [&] {
    graph.clear();
    training.model.loss(graph, training.forest).backward();
    return take_gradients(training.model.parameters);
  };
  const std::vector<Tensor> expected = gradients();
  const Index launches = training.executor.profile().launches;
  for (Index fault = launches; fault > 0; fault -= 4) {
    ledger().launches_to_fault = fault;
    CHECK_FAILS(gradients(), "a planted fault");
    ledger().launches_to_fault = Ledger::kNever;
    for (Parameter parameter : training.model.parameters) parameter.zero_grad();
    CHECK(same_bits(gradients(), expected));
  }
  CHECK(ledger().open_ranges == 0);
}

TEST_CASE("the GPU's memory goes with the executor, but for weights that only it has") {
  const std::int64_t before = ledger().bytes_held;
  const TestModel model = [] {
    Training training;
    Graph graph(training.executor);
    training.step(graph);
    return training.model;
  }();
  CHECK(ledger().bytes_held > before);
  CHECK_FALSE(same_bits(weights_of(model.parameters), weights_of(TestModel(16).parameters)));
  CHECK(ledger().bytes_held == before);
}

TEST_CASE("the memory limit counts the room in which products pack their inputs") {
  constexpr Index kWidth = 4096, kRows = 200, kPacked = kRows * kWidth * sizeof(float);
  const Parameter table("table", Tensor({2, kWidth})), weight("weight", Tensor({1, kWidth}));
  const auto run = [&](Executor& executor) {
    Graph graph(executor);
    std::vector<Expr> results;
    for (Index i = 0; i < kRows; ++i) results.push_back(linear(graph.lookup(table, i % 2), weight));
    sum(results).backward();
  };
  Executor limited(on_gpu({.dedup = false, .memory_limit = kPacked}));
  CHECK_FAILS(run(limited), "but the limit is");

  Executor unlimited(on_gpu({.dedup = false}));
  run(unlimited);
  const Index peak = unlimited.profile().peak_bytes;
  CHECK(peak > kPacked);

  constexpr Index kParametersAndGradients = 2 * 3 * kWidth * sizeof(float), kRounding = 1000;
  const Index before = stand_in::ledger().bytes_held;
  Executor exact(on_gpu({.dedup = false, .memory_limit = static_cast<std::size_t>(peak)}));
  run(exact);
  CHECK(stand_in::ledger().bytes_held - before <= peak + kParametersAndGradients + kRounding);
}

}  // namespace copse
