// Written against release 1.1. It must compile and pass as it is.

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include <doctest/doctest.h>

#include <copse/copse.h>

namespace release_1_1 {
namespace {

using copse::Expr;
using copse::Graph;
using copse::Index;
using copse::Tensor;

TEST_CASE("1.1: recording in parallel") {
  copse::Executor executor(
      {.threads = 2, .precision = copse::Precision::bfloat16, .reuse_plans = false});
  const copse::Parameter weight("weight", Tensor({1, 1}, {2}));
  const auto model = [&](Graph& graph, Index i) {
    return linear(graph.input({static_cast<float>(i)}), weight);
  };
  const std::vector<Index> sizes{1, 1, 1, 5};
  const copse::ParallelOptions options{.sizes = sizes, .samples_per_group = 1, .random_step = 0};
  const auto values = parallel_infer(
      executor, 4, [&](Graph& graph, Index i) { return std::vector{model(graph, i)}; }, options);
  CHECK(values.at(3).at(0).item() == 6);
  CHECK(parallel_backward(executor, 4, model) == 12);
  CHECK(weight.grad().item() == 6);

  copse::RequestQueue queue(executor, {.max_running = 2, .parallel_recording = true});
  auto answer = queue.submit([&](Graph& graph) { return std::vector{model(graph, 4)}; });
  CHECK(answer.get().at(0).item() == 8);
}

TEST_CASE("1.1: a store of values, and releasing a graph") {
  struct Lemma {
    copse::ValueStore::Key id;
    std::vector<Lemma> operands;
  };
  const Lemma shared{1, {{0, {}}}}, root{2, {shared, shared}};
  copse::Executor executor;
  copse::ValueStore store(executor, 1U << 20U);
  Graph graph(executor);
  int combined = 0;
  const Expr nodes = fold(graph, store, root, &Lemma::operands, &Lemma::id,
                          [&](const Lemma& /*lemma*/, std::span<Expr> results) {
                            ++combined;
                            return sum(graph, results, {1}) + 1;
                          });
  CHECK((nodes.item() == 5 && combined == 3));
  CHECK(store.keep(7, nodes * 2).item() == 10);

  graph.release();
  CHECK_THROWS_AS(nodes.item(), copse::Error);
  CHECK(store.find(graph, 7).value().item() == 10);
  const copse::StoreStats stats = store.stats();
  CHECK((stats.hits == 2 && stats.misses == 3 && stats.values == 4 && stats.bytes > 0));
  CHECK((stats.evictions == 0 && stats.invalidations == 0));
  store.clear();
  CHECK_FALSE(store.find(graph, 7));
}

TEST_CASE("1.1: traced functions of any number of values") {
  const copse::TracedFunction swap([](std::span<const Expr> inputs) {
    return std::vector{inputs[1] * 1, inputs[0] * 1};
  });
  copse::Executor executor;
  Graph graph(executor);
  const std::vector<Expr> inputs{graph.input({1}), graph.input({2})};
  const copse::Traced<2, 2> fixed(swap);
  CHECK(swap(inputs)[0].item() == 2);
  CHECK(swap({inputs[1], inputs[0]})[0].item() == 1);
  CHECK(fixed(inputs[0], inputs[1])[1].item() == 1);
  const Expr first = fixed.function().call(inputs).front();
  CHECK(first.item() == 2);
}

TEST_CASE("1.1: the parts of a training loop") {
  namespace training = copse::training;
  const std::vector<Index> order = training::shuffled_order(5, 1, 2);
  CHECK(order == std::vector<Index>{2, 1, 3, 0, 4});
  const auto batches = training::batches(order, 2);
  CHECK((batches.size() == 3 && batches[2].size() == 1 && batches[2][0] == order[4]));
  CHECK(training::warm_up(0, 4) == 0.25);
  CHECK(training::step_decay(4, 2, 0.5) == 0.25);
  CHECK(training::cosine_decay(2, 4, 0.5) == doctest::Approx(0.75));

  copse::ParameterSet parameters;
  const copse::Parameter fast = parameters.add("fast", {1}, copse::init::constant(0));
  const copse::Parameter slow = parameters.add("slow", {1}, copse::init::constant(0));
  copse::Executor executor;
  copse::Optimizer optimizer(executor, parameters, copse::Sgd{.learning_rate = 1});
  optimizer.set_group_rate(parameters.group("fast"), 4);
  optimizer.set_rate_factor(0.5);
  Graph graph(executor);
  sum(graph.parameter(fast) + graph.parameter(slow)).backward();
  optimizer.step();
  CHECK((fast.value().item() == -2 && slow.value().item() == -0.5));
}

using Bound = copse::TimeBound;
using Cause = copse::Finding::Cause;
static_assert(std::ranges::is_sorted(std::array{Bound::arithmetic, Bound::memory, Bound::front_end,
                                                Bound::parallelism}));
static_assert(std::ranges::is_sorted(std::array{Cause::overhead, Cause::cells, Cause::table,
                                                Cause::recomputed, Cause::kept, Cause::repeats}));

TEST_CASE("1.1: profiles") {
  copse::Executor executor({.threads = 1, .policy = copse::Policy::none});
  const copse::Parameter weight("weight", Tensor({8, 8}));
  Graph graph(executor);
  std::vector<Expr> outputs(200);
  for (int i = 0; i < 200; ++i) outputs[i] = linear(graph.full({8}, i), weight);
  graph.evaluate(outputs);

  const copse::Profile profile = copse::profile_from_json(to_json(executor.profile()));
  const copse::TimeShares& shares = profile.shares;
  CHECK(shares.necessary + shares.recording + shares.planning + shares.small_steps +
            shares.idle_threads + shares.data_movement + shares.needless + shares.updates +
            shares.unexplained ==
        doctest::Approx(1).epsilon(1e-3));
  CHECK((profile.estimated_seconds > 0 && profile.threads_used == 1 && profile.share_of_peak >= 0));
  CHECK_FALSE(profile.product_kernel.empty());
  CHECK(profile.bound == executor.profile().bound);
  for (const copse::Finding& finding : profile.findings) CHECK(finding.speedup >= 1);
  CHECK_FALSE(compare_profiles(profile, profile).empty());
  CHECK(to_html(profile, {.before = profile}) != to_html(profile));
}

}  // namespace
}  // namespace release_1_1
