#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <stdexcept>

#include <doctest/doctest.h>

#include "tests/support/forest.h"
#include "tests/support/random_graph.h"

namespace copse {
namespace {

/// Wide enough that steps are worth sharing among threads.
constexpr Index kWidth = 96;

}  // namespace

TEST_CASE("a deep step starts while a shallow one on another branch is held") {
  constexpr Index kHeldRows = 3, kChainRows = 40, kDepth = 5;
  std::mutex mutex;
  std::condition_variable changed;
  Index chain_steps_started = 0;
  bool overtaken = false;
  const auto on_step = [&](const StepEvent& event) {
    std::unique_lock lock(mutex);
    if (event.finished) return;
    if (event.rows == kChainRows) {
      ++chain_steps_started;
      changed.notify_all();
    } else {  // The limit only turns a barrier's deadlock into a failure.
      overtaken = changed.wait_for(lock, std::chrono::minutes(1),
                                   [&] { return chain_steps_started == kDepth; });
    }
  };
  Executor executor({.threads = 2, .policy = Policy::depth, .on_step = on_step});
  Graph graph(executor);
  const Parameter held("held", random_tensor({256, 256}, 1));
  const Parameter chain("chain", random_tensor({256, 256}, 2));
  std::vector<Expr> outputs;
  for (Index row = 0; row < kHeldRows; ++row) {
    outputs.push_back(linear(graph.lookup(held, row), held));
  }
  for (Index row = 0; row < kChainRows; ++row) {
    outputs.push_back(graph.lookup(chain, row));
    for (Index i = 0; i < kDepth; ++i) outputs.back() = linear(outputs.back(), chain);
  }
  graph.evaluate(outputs);
  CHECK(overtaken);
  CHECK(executor.profile().kernels == kDepth + 1);
}

TEST_CASE("random graphs give the same bits at any thread count, under every policy") {
  Executor oracle(oracle_options());
  for (unsigned seed = 0; seed < 12; ++seed) {
    const RandomGraph graph(seed, {kWidth + seed, 80, 20});
    const auto expected = graph.run(oracle);
    for (const Policy policy : kPolicies) {
      Executor serial({.threads = 1, .policy = policy});
      const auto alone = graph.run(serial);
      INFO("seed ", seed, ", policy ", policy);
      CHECK(error(alone.values, expected.values) < 1e-5);
      CHECK(error(alone.gradients, expected.gradients) < 1e-5);
      for (const int threads : {2, 3, 16}) {
        Executor executor({.threads = threads, .policy = policy});
        const auto shared = graph.run(executor);
        CHECK(same_bits(shared.values, alone.values));
        CHECK(same_bits(shared.gradients, alone.gradients));
      }
    }
  }
}

TEST_CASE("training gives the same bits at any thread count") {
  const auto train = [](int threads) {
    const TestModel model(kWidth + 32);  // So that the optimizer's step is shared too.
    Executor executor({.threads = threads, .seed = 5});
    Optimizer optimizer(executor, model.parameters, Adam{}, {.clip_norm = 0.1F, .l2 = 1e-4F});
    for (unsigned batch = 0; batch < 4; ++batch) {
      Graph graph(executor);
      model.loss(graph, random_forest(25, TestModel::kWords, batch), 0.5).backward();
      optimizer.step();
    }
    return weights_of(model.parameters);
  };
  const std::vector<Tensor> serial = train(1);
  for (const int threads : {2, 3, 5, 16}) CHECK(same_bits(train(threads), serial));
}

TEST_CASE("a tree has the same bits alone and in any batch") {
  const TestModel model(kWidth + 5);
  const auto forest = random_forest(40, 100);
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.threads = 4, .kernels = kernels});
    const auto predict = [&](std::size_t batch) {
      std::vector<Tensor> results;
      for (std::size_t first = 0; first < forest.size(); first += batch) {
        Graph graph(executor);
        const auto roots = model.roots(graph, std::span(forest).subspan(first, batch));
        for (const Tensor& root : graph.infer(roots)) results.push_back(root);
      }
      return results;
    };
    const std::vector<Tensor> alone = predict(1);
    CHECK(same_bits(predict(5), alone));
    CHECK(same_bits(predict(40), alone));
  }
}

TEST_CASE("the first exception cancels the rest and reaches the caller, who can try again") {
  const TestModel model(kWidth);
  const auto forest = random_forest(30, TestModel::kWords);
  Executor untroubled;
  Graph other(untroubled);
  const Tensor expected = model.loss(other, forest).value();

  for (const int threads : {1, 4}) {
    std::atomic<bool> failing = true;
    std::atomic<Index> started = 0;
    const auto on_step = [&](const StepEvent& event) {
      if (event.finished) return;
      ++started;
      if (failing && event.step == 4) throw std::range_error("step 4");
    };
    Executor executor({.threads = threads, .on_step = on_step});
    Graph graph(executor);
    const Expr loss = model.loss(graph, forest);
    CHECK_THROWS_AS(loss.value(), std::range_error);
    CHECK(started == 5);
    failing = false;
    CHECK(same_bits(loss.value(), expected));
  }
}

TEST_CASE("the caller's floating-point mode neither changes nor matters") {
  const TestModel model(kWidth);
  const auto forest = random_forest(30, TestModel::kWords);
  const auto run = [&](int threads) {
    Executor executor({.threads = threads});
    Graph graph(executor);
    return graph.infer(model.roots(graph, forest));
  };
  const std::vector<Tensor> expected = run(1);
  for (const int threads : {1, 4}) {
    std::fesetround(FE_UPWARD);
    const std::vector<Tensor> results = run(threads);
    const int rounding = std::fegetround();
    std::fesetround(FE_TONEAREST);
    CHECK(rounding == FE_UPWARD);
    CHECK(same_bits(results, expected));
    const volatile float least = std::numeric_limits<float>::min();
    CHECK(least / 2 > 0);
  }
}

}  // namespace copse
