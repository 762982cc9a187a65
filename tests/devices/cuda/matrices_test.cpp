// Samples that are matrices, on the GPU.

#include <deque>

#include "tests/devices/cuda/on_gpu.h"
#include "tests/support/matrix_models.h"
#include "tests/support/random_matrices.h"

namespace copse {

TEST_CASE("64 samples of 64 sizes take as many steps as 64 of one size") {
  if (!has_gpu()) return;
  check_steps_do_not_depend_on_sizes(on_gpu(), true);
}

TEST_CASE("models of matrices give the reference's results") {
  if (!has_gpu()) return;
  const std::array<Index, 5> sizes{7, 1, 20, 2, 7};
  for (const std::string model : kMatrixModels) {
    CAPTURE(model);
    const MatrixRun found(on_gpu(), model, sizes, true),
        expected(oracle_options(), model, sizes, true);
    CHECK(error(found.losses, expected.losses) < 1e-5);
    CHECK(error(found.gradients, expected.gradients) < 1e-5);
    CHECK(found.profile.host_kernels == 0);
  }
}

TEST_CASE("random graphs of matrices give the reference's results, however they batch") {
  if (!has_gpu()) return;
  Executor oracle(oracle_options());
  std::deque<Executor> executors;
  for (const Policy policy : kPolicies) executors.emplace_back(on_gpu({.policy = policy}));
  executors.emplace_back(on_gpu({.fusion = false}));
  for (unsigned seed = 0; seed < 300; ++seed) {
    const bool large = seed % 100 == 0;
    const RandomMatrices graph(seed, {1 + seed % 41, 6, 10, large ? 90 : 6});
    const auto expected = graph.run(oracle);
    for (const std::size_t index : {std::size_t{0}, 1 + seed % (executors.size() - 1)}) {
      INFO("seed ", seed, ", executor ", index);
      const auto found = graph.run(executors[index], seed % 2 == 1);
      REQUIRE(error(found.values, expected.values) < 1e-4);
      REQUIRE(error(found.gradients, expected.gradients) < 1e-4);
    }
  }
}

// The largest products each go to cuBLAS, and the others' rows take several blocks.
TEST_CASE("attention over long sequences of different lengths gives the CPU's results") {
  if (!has_gpu()) return;
  const auto run = [](const ExecutorOptions& options, Index shortest) {
    Executor executor(options);
    Graph graph(executor);
    std::vector<Expr> inputs, losses;
    for (const Index length : {shortest, shortest + 45}) {
      const Expr x = inputs.emplace_back(graph.parameter(random_tensor({length, 64}, length)));
      losses.push_back(
          mean(sin(scaled_dot_product_attention(x, x, x, {.heads = 2, .causal = true}))));
    }
    (1000 * sum(losses)).backward();
    return std::vector{losses[0].value(), losses[1].value(), *inputs[0].grad(), *inputs[1].grad()};
  };
  for (const Index shortest : {100, 370}) {
    CHECK(error(run(on_gpu(), shortest), run({}, shortest)) < 1e-5);
  }
}

TEST_CASE("a batch norm's running statistics follow the CPU's") {
  if (!has_gpu()) return;
  const auto run = [](const ExecutorOptions& options) {
    ParameterSet parameters;
    const BatchNorm norm(parameters, "norm", 3);
    Executor executor(options);
    std::vector<Tensor> results;
    for (const bool training : {true, true, false}) {
      Graph graph(executor);
      const Expr y = norm(graph.constant(random_tensor({5, 3}, results.size())), training);
      results.push_back(y.value());
    }
    return results;
  };
  CHECK(error(run(on_gpu()), run({})) < 1e-5);
}

}  // namespace copse
