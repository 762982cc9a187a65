#include <cstdlib>
#include <deque>

#include <doctest/doctest.h>

#include "tests/support/finite_differences.h"
#include "tests/support/random_graph.h"

namespace copse {

// The executors last throughout, so tiny graphs follow large ones in the same memory. For a longer
// run, set COPSE_RANDOM_GRAPHS.
TEST_CASE("random graphs give the reference's results, and the same bits, however they batch") {
  Executor oracle(oracle_options());
  Executor unbatched({.policy = Policy::none});
  std::deque<Executor> executors;
  for (const Policy policy : {Policy::automatic, Policy::depth, Policy::agenda}) {
    for (const int passes : {0, 1, 2, 3}) {
      for (const int threads : {0, 1}) {
        executors.emplace_back(ExecutorOptions{.threads = threads,
                                               .policy = policy,
                                               .fusion = passes / 2 == 0,
                                               .dedup = passes % 2 == 0});
      }
    }
  }
  const char* wanted = std::getenv("COPSE_RANDOM_GRAPHS");
  const auto count = wanted == nullptr ? 3000 : std::stoul(wanted);
  for (unsigned seed = 0; seed < count; ++seed) {
    const bool large = seed % 100 == 0, worth_threads = seed % 1000 == 900;
    const RandomGraph graph(
        seed, {worth_threads ? 64 : 1 + seed % 19, large ? 60U : 6U, large ? 40U : 12U});
    const auto expected = graph.run(oracle);
    const auto alone = graph.run(unbatched);
    std::optional<Kfac> logging;  // Its logs change what merges.
    if (seed % 7 == 0) logging.emplace(oracle, graph.parameters);
    CAPTURE(seed);
    REQUIRE(error(alone.values, expected.values) < 1e-5);
    for (const std::size_t index : {std::size_t{0}, 1 + seed % (executors.size() - 1)}) {
      for (const bool interrupt : {false, true}) {
        INFO("executor ", index, ", interrupted: ", interrupt);
        const auto batched = graph.run(executors[index], interrupt, (seed + index) % 2 == 0);
        REQUIRE(same_bits(batched.values, alone.values));
        REQUIRE(error(batched.gradients, expected.gradients) < 1e-5);
      }
    }
  }
}

// The reference shares the differentiating pass, so this is its independent check.
TEST_CASE("random graphs' gradients match finite differences") {
  Executor executor;
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    check_against_finite_differences(executor, RandomGraph(seed, {2 + seed % 7, 6, 20}), seed);
  }
}

TEST_CASE("a graph whose every op and weight is distinct") {
  ParameterSet parameters;
  std::vector<Linear> layers;
  for (Index width = 1; width <= 150; ++width) {
    layers.emplace_back(parameters, std::to_string(width), width, width + 1);
  }
  const auto run = [&](const ExecutorOptions& options) {
    Executor executor(options);
    Graph graph(executor);
    std::vector<Expr> totals;
    Expr x = graph.input({1});
    for (const Linear& layer : layers) totals.push_back(sum(x = tanh(layer(x))));
    sum(totals).backward();
    return take_gradients(parameters);
  };
  const std::vector<Tensor> expected = run(oracle_options());
  for (const Policy policy : kPolicies) CHECK(error(run({.policy = policy}), expected) < 1e-5);
}

TEST_CASE("vectors multiply by a matrix from the middle of an earlier bucket") {
  ParameterSet parameters;
  const Parameter matrices = parameters.add("matrices", {3, 4, 5}, init::uniform(1));
  const Embedding vectors(parameters, "vectors", 20, 5, init::uniform(1));
  const auto run = [&](Executor& executor) {
    Graph graph(executor);
    std::vector<Expr> computed;
    for (const Index i : {0, 1, 2}) computed.push_back(tanh(graph.lookup(matrices, i)));
    graph.evaluate(computed);
    std::vector<Expr> products;
    for (Index i = 0; i < 20; ++i) products.push_back(matmul(computed[1], vectors(graph, i)));
    sum(tanh(cat(products))).backward();
    std::vector<Tensor> results = take_gradients(parameters);
    results.push_back(cat(products).value());
    return results;
  };
  Executor executor;
  Executor oracle(oracle_options());
  CHECK(error(run(executor), run(oracle)) < 1e-6);
  CHECK(profile_of(executor, "matmul").buckets == 1);
}

}  // namespace copse
