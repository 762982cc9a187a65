#include <doctest/doctest.h>

#include "tests/support/numbers.h"

namespace copse {
namespace {

Expr mask(Graph& graph, float rate = 0.5) { return dropout(graph.full({10001}, 1), rate); }

}  // namespace

TEST_CASE("dropout zeroes its share of elements and scales the others") {
  Executor executor;
  Graph graph(executor);
  for (const float rate : {0.0F, 0.25F, 0.5F, 0.875F, 1.0F}) {
    const std::vector<float> values = mask(graph, rate).value().values();
    const auto zeros = std::ranges::count(values, 0.0F);
    CHECK(std::abs(static_cast<float>(zeros) / 10001 - rate) <= (rate * (1 - rate) > 0 ? 0.02 : 0));
    if (rate < 1) CHECK(zeros + std::ranges::count(values, 1 / (1 - rate)) == 10001);
  }
}

TEST_CASE("a mask depends on the seed, step, sample and ordinal") {
  const auto draw = [](std::uint64_t seed, std::uint32_t step, std::uint32_t sample, int ordinal) {
    Executor executor({.seed = seed});
    Graph graph(executor);
    graph.set_random_step(step);
    graph.begin_sample(sample);
    for (int i = 0; i < ordinal; ++i) mask(graph);
    return mask(graph).value();
  };
  const Tensor first = draw(0, 0, 0, 0);
  CHECK(draw(0, 0, 0, 0) == first);
  CHECK(draw(1, 0, 0, 0) != first);
  CHECK(draw(std::uint64_t{1} << 32U, 0, 0, 0) != first);
  CHECK(draw(0, 1, 0, 0) != first);
  CHECK(draw(0, 0, 1, 0) != first);
  CHECK(draw(0, 0, 0, 1) != first);
}

TEST_CASE("a mask does not depend on the policy, the kernels or the other samples") {
  const auto draw = [](const ExecutorOptions& options, std::uint32_t first_sample) {
    Executor executor(options);
    Graph graph(executor);
    std::vector<Expr> masks;
    for (std::uint32_t sample = first_sample; sample < 4; ++sample) {
      graph.begin_sample(sample);
      masks.push_back(mask(graph));
    }
    return graph.infer(masks).back();
  };
  const Tensor alone = draw(oracle_options(), 3);
  for (const Policy policy : kPolicies) {
    for (const KernelSet kernels : tuned_kernel_sets()) {
      CHECK(draw({.kernels = kernels, .policy = policy}, 0) == alone);
    }
  }
}

TEST_CASE("two dropouts of one value differ, and so do those of successive graphs") {
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.full({100}, 1);
  const std::vector<Tensor> masks = graph.infer(std::vector{dropout(x, 0.5), dropout(x, 0.5)});
  CHECK(masks[0] != masks[1]);
  graph.clear();
  CHECK(dropout(graph.full({100}, 1), 0.5).value() != masks[0]);
}

}  // namespace copse
