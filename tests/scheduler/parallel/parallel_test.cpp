#include <barrier>
#include <cmath>
#include <optional>

#include <doctest/doctest.h>

#include "runtime/support/access.h"
#include "runtime/tensors/parameter_state.h"
#include "scheduler/parallel/groups.h"
#include "tests/support/errors.h"
#include "tests/support/forest.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

constexpr std::array kThreadCounts{1, 2, 3, 16};

/// Some trees, and what one of them adds to a loss.
struct TreeBatch {
  explicit TreeBatch(Index width, std::size_t count = 50)
      : model(width), forest(random_forest(count, 40)) {
    for (const TestTree& tree : forest) sizes.push_back(std::ssize(tree));
  }

  Index count() const { return std::ssize(forest); }
  Expr loss(Graph& graph, Index i) const {
    std::vector<Expr> losses;
    for (const Expr logits : model.logits(graph, forest[i], 0.25F)) {
      losses.push_back(cross_entropy(logits, i % TestModel::kLabels));
    }
    return mean(losses);
  }
  double backward(Executor& executor, Index samples_per_group = 3) const {
    return parallel_backward(executor, count(),
                             [this](Graph& graph, Index i) { return loss(graph, i); },
                             {.sizes = sizes, .samples_per_group = samples_per_group});
  }
  double backward_in_one_graph(Executor& executor) const {
    Graph graph(executor);
    std::vector<Expr> losses;
    for_each_sample(graph, count(), [&](Index i) { losses.push_back(loss(graph, i)); });
    const Expr total = sum(losses);
    total.backward();
    return total.item();
  }

  TestModel model;
  std::vector<TestTree> forest;
  std::vector<Index> sizes;
};

}  // namespace

TEST_CASE("groups are consecutive, never empty, and about equal in work") {
  using Ranges = std::vector<detail::SampleRange>;
  const auto cut = [](const std::vector<Index>& sizes, Index groups) {
    return detail::cut_into_groups(std::ssize(sizes), groups, sizes);
  };
  CHECK(detail::cut_into_groups(10, 3, {}) == Ranges{{0, 3}, {3, 7}, {7, 10}});
  CHECK(cut({9, 1, 1, 1, 6}, 2) == Ranges{{0, 1}, {1, 5}});
  CHECK(cut({1, 1, 1, 100}, 3) == Ranges{{0, 2}, {2, 3}, {3, 4}});
  CHECK(cut({100, 1, 1, 1, 1}, 3) == Ranges{{0, 1}, {1, 3}, {3, 5}});
  CHECK(cut({0, 0}, 2) == Ranges{{0, 1}, {1, 2}});
}

TEST_CASE("parallel_infer gives the bits of one graph, with dropout and reads, on any threads") {
  const TreeBatch batch(48);
  const auto sample = [&](Graph& graph, Index i) {
    std::vector<Expr> outputs = batch.model.logits(graph, batch.forest[i], 0.5F);
    if (sum(outputs.back()).item() > 0) outputs.resize(i % 2);
    return outputs;
  };
  std::vector<std::vector<Tensor>> expected(batch.count());
  Executor serial({.threads = 1});
  Graph graph(serial);
  graph.set_random_step(7);
  for_each_sample(graph, batch.count(),
                  [&](Index i) { expected[i] = graph.infer(sample(graph, i)); });
  for (const int threads : kThreadCounts) {
    Executor executor({.threads = threads});
    const auto found =
        parallel_infer(executor, batch.count(), sample,
                       {.sizes = batch.sizes, .samples_per_group = 3, .random_step = 7});
    CHECK(std::ranges::equal(found, expected,
                             [](const auto& a, const auto& b) { return same_bits(a, b); }));
    CHECK(executor.profile().evaluations == 2 * threads);
  }
}

TEST_CASE("the groups of a batch are recorded at the same time") {
  constexpr Index kGroups = 4;
  Executor executor({.threads = kGroups});
  std::barrier meeting(kGroups);
  const auto values = parallel_infer(executor, kGroups,
                                     [&](Graph& graph, Index i) {
                                       meeting.arrive_and_wait();
                                       return std::vector{graph.full({}, i) + 1};
                                     },
                                     {.samples_per_group = 1});
  for (Index i = 0; i < kGroups; ++i) CHECK(values[i].at(0).item() == i + 1);
}

TEST_CASE("parallel_backward gives one graph's gradients, whatever the passes") {
  const TreeBatch batch(16);
  for (ExecutorOptions options :
       {ExecutorOptions{}, ExecutorOptions{.policy = Policy::agenda},
        ExecutorOptions{.fusion = false, .dedup = false}, ExecutorOptions{.check_finite = true}}) {
    options.threads = 3;
    Executor plain(options), grouped(options);
    for (const Index samples_per_group : {1, 12, 100}) {
      const double loss = batch.backward_in_one_graph(plain);
      const std::vector<Tensor> expected = take_gradients(batch.model.parameters);
      CHECK(batch.backward(grouped, samples_per_group) == doctest::Approx(loss));
      CHECK(error(take_gradients(batch.model.parameters), expected) < 1e-5);
    }
    CHECK(grouped.profile().evaluations == 32 + 4 + 1);
    CHECK(grouped.profile().recomputed_ops == 0);
  }
}

TEST_CASE("parallel_backward trains to the same bits on any threads, also with K-FAC") {
  const auto train = [](int threads, bool with_kfac, Index samples_per_group) {
    const TreeBatch batch(with_kfac ? 8 : 96);
    Executor executor({.threads = threads});
    Optimizer optimizer(executor, batch.model.parameters, Sgd{0.01F, 0.5F}, {.clip_norm = 5});
    std::optional<Kfac> kfac;
    if (with_kfac) kfac.emplace(executor, batch.model.parameters);
    double loss = 0;
    for (int step = 0; step < 2; ++step) {
      loss = batch.backward(executor, samples_per_group);
      if (kfac) kfac->precondition(batch.count(), 0.01F);
      optimizer.step();
    }
    return std::pair(loss, weights_of(batch.model.parameters));
  };
  for (const bool with_kfac : {false, true}) {
    const auto [loss, weights] = train(1, with_kfac, 6);
    CHECK(error(weights, train(1, with_kfac, 100).second) < 1e-5);
    for (const int threads : {2, 16}) {
      const auto found = train(threads, with_kfac, 6);
      CHECK(found.first == loss);
      CHECK(same_bits(found.second, weights));
    }
  }
}

TEST_CASE("a gradient is reported as whole only after the last group, and hooks are called") {
  struct Listener final : detail::BackwardObserver {
    explicit Listener(const Parameter& observed) : parameter(observed) {}
    void on_gradient_ready() override { when_ready.push_back(parameter.grad()[0]); }

    Parameter parameter;
    std::vector<float> when_ready;
  };
  const Parameter weight("weight", Tensor({1, 1}, {3.0F}));
  Listener listener(weight);
  const detail::Observation observation(detail::state_of(weight), listener);
  Executor executor({.threads = 4});
  std::vector<Index> hooked;  // Hooks run on the caller's thread, group by group.
  const auto loss = [&](Graph& graph, Index i) {
    return on_grad(linear(graph.full({1}, i), weight),
                   [&hooked, i](const Tensor&) { hooked.push_back(i); });
  };
  CHECK(parallel_backward(executor, 4, loss, {.samples_per_group = 1}) == 18);
  CHECK(listener.when_ready == std::vector{6.0F});
  CHECK(hooked == std::vector<Index>{0, 1, 2, 3});
}

TEST_CASE("running statistics are updated sample by sample, also where samples read values") {
  const auto statistics = [](int threads, const auto& run) {
    ParameterSet parameters;
    const BatchNorm norm(parameters, "norm", 3);
    Executor executor({.threads = threads});
    run(executor, [&](Graph& graph, Index i) {
      const Expr loss = sum(tanh(norm(graph.constant(random_tensor({4, 3}, i)), true)));
      return loss * loss.item();
    });
    return weights_of(parameters);
  };
  constexpr Index kSamples = 64;
  const auto expected = statistics(1, [](Executor& executor, const auto& loss) {
    Graph graph(executor);
    for_each_sample(graph, kSamples, [&](Index i) { loss(graph, i); });
  });
  const auto train = [](Executor& executor, const auto& loss) {
    parallel_backward(executor, kSamples, loss, {.samples_per_group = 4});
  };
  const auto infer = [](Executor& executor, const auto& loss) {
    const auto outputs = [&](Graph& graph, Index i) { return std::vector{loss(graph, i)}; };
    parallel_infer(executor, kSamples, outputs, {.samples_per_group = 4});
  };
  CHECK(same_bits(statistics(16, train), expected));
  CHECK(same_bits(statistics(16, infer), expected));
}

TEST_CASE("if a sample fails, the first error is thrown and no gradient is added") {
  const TreeBatch batch(8, 16);
  for (const int threads : kThreadCounts) {
    Executor executor({.threads = threads});
    const auto fail_with = [&](const std::function<Expr(Graph&)>& faulty) {
      const auto loss = [&](Graph& graph, Index i) {
        return i == 9 || i == 14 ? faulty(graph) : batch.loss(graph, i);
      };
      parallel_backward(executor, batch.count(), loss, {.samples_per_group = 2});
    };
    CHECK_FAILS(fail_with([](Graph& graph) { return graph.zeros({2}); }),
                "needs a loss with one element, but sample 9 has shape [2]");
    CHECK_FAILS(fail_with([](Graph&) { return Expr(); }),
                "sample 9 returned an Expr that is empty");
    CHECK_FAILS(fail_with([](Graph& graph) {
                  graph.set_random_step(1);
                  return graph.zeros({});
                }),
                "use ParallelOptions::random_step");
    CHECK_FAILS(fail_with([](Graph& graph) {
                  return sum(index_select(graph.zeros({2}), 0, graph.indices({1}) * 5));
                }),
                "in sample 9");
    CHECK_FAILS(fail_with([&](Graph& graph) {
                  batch.loss(graph, 0).backward();
                  return graph.zeros({});
                }),
                "return the loss to parallel_backward");
    for (const Parameter& parameter : batch.model.parameters) {
      CHECK_FALSE(detail::state_of(parameter)->gradient.exists());
    }
    // The workspaces serve ordinary graphs again.
    CHECK(std::isfinite(batch.backward_in_one_graph(executor)));
    take_gradients(batch.model.parameters);
  }
}

TEST_CASE("a batch that passes the memory limit adds no gradient, whichever plan passes it") {
  ParameterSet parameters;
  const Linear layer(parameters, "layer", 16, 16);
  const auto loss = [&](Graph& graph, Index i) {
    Expr h = graph.full({16}, i);
    for (int depth = 0; depth < (i < 12 ? 1 : 20); ++depth) h = tanh(layer(h));
    return sum(h);
  };
  int refusals = 0;
  for (std::size_t limit = 10'000;; limit += 5'000, ++refusals) {
    Executor executor({.threads = 1, .memory_limit = limit});
    try {
      parallel_backward(executor, 24, loss);
      break;
    } catch (const Error&) {
      CHECK_FALSE(detail::state_of(layer.bias)->gradient.exists());
    }
  }
  CHECK(refusals > 5);
}

TEST_CASE("samples' losses may differ in dtype and in rank") {
  const Parameter weight("weight", Tensor({1}, {2.0F}));
  Executor executor;
  const auto loss = [&](Graph& graph, Index i) {
    return i == 0 ? graph.zeros({})
                  : graph.parameter(weight) * graph.full({1, 1}, i, DType::float64);
  };
  CHECK(parallel_backward(executor, 3, loss) == 6);
  CHECK(weight.grad()[0] == 3);
}

TEST_CASE("the parallel calls take an empty batch, and refuse impossible arguments") {
  Executor executor;
  const auto zero = [](Graph& graph, Index) { return graph.zeros({1}); };
  const auto nothing = [](Graph&, Index) { return std::vector<Expr>(); };
  CHECK(parallel_backward(executor, 0, zero) == 0);
  CHECK(parallel_backward(executor, 30, zero) == 0);
  CHECK(parallel_infer(executor, 0, nothing).empty());
  CHECK(parallel_infer(executor, 30, nothing).size() == 30);

  const std::vector<Index> sizes{1, -1};
  CHECK_FAILS(parallel_infer(executor, -1, nothing), "-1 is not a number of samples");
  CHECK_FAILS(parallel_infer(executor, 1, nullptr), "function is empty");
  CHECK_FAILS(parallel_backward(executor, 1, nullptr), "function is empty");
  CHECK_FAILS(parallel_backward(executor, 3, zero, {sizes}), "3 samples, but 2 sizes");
  CHECK_FAILS(parallel_backward(executor, 2, zero, {sizes}), "sample 1 has the size -1");
  CHECK_FAILS(parallel_infer(executor, 2, nothing, {.samples_per_group = -1}), "samples_per_group");
  Graph other(executor);
  CHECK_FAILS(parallel_backward(executor, 1, [&](Graph&, Index) { return other.zeros({}); }),
              "not from the graph it was given");
}

}  // namespace copse
