#include "tests/support/long_sums.h"

namespace copse {
namespace {

bool is_a_tenth_of(Index n, const Tensor& sums) {
  return std::ranges::all_of(sums.values(), [&](float sum) {
    return std::abs(sum / (0.1 * static_cast<double>(n)) - 1) < 1e-5;
  });
}

}  // namespace

TEST_CASE("a million terms add up to float32's precision") {
  Executor executor;
  check_long_sums(executor, 1'000'000);
}

TEST_CASE("deep products keep float32's precision") {
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    Graph graph(executor);
    constexpr Index kDeep = 1'000'000, kInputs = 100'000;
    CHECK(is_a_tenth_of(kDeep, dot(graph.full({kDeep}, 0.1), graph.full({kDeep}, 1)).value()));
    CHECK(is_a_tenth_of(
        kInputs, matmul(graph.full({9, kInputs}, 0.1), graph.full({kInputs, 19}, 1)).value()));
    const Parameter weight("w", Tensor({3, kInputs}, std::vector(3 * kInputs, 1.F)));
    CHECK(is_a_tenth_of(kInputs, linear(graph.full({kInputs}, 0.1), weight).value()));
  }
}

TEST_CASE("a deep product has the same bits whole, in parts and alone") {
  ParameterSet parameters;
  const Linear layer(parameters, "layer", 1400, 70);
  const auto run = [&](const ExecutorOptions& options) {
    Executor executor(options);
    Graph graph(executor);
    std::vector<Expr> results;
    for (unsigned i = 0; i < 11; ++i) {
      const auto part = [&](Index size) { return graph.constant(random_tensor({size}, i + size)); };
      results.push_back(layer(cat({part(100), part(900), part(400)})));
    }
    return values_of(results);
  };
  CHECK(same_bits(run({}), run({.policy = Policy::none})));
  CHECK(error(run({}), run(oracle_options())) < 1e-6);
}

TEST_CASE("the gradients of a layer with very many uses keep float32's precision") {
  constexpr Index kUses = 200'000;
  ParameterSet parameters;
  const Linear layer(parameters, "layer", 2, 9);
  Executor executor;
  Graph graph(executor);
  std::vector<Expr> results;
  for (Index i = 0; i < kUses; ++i) results.push_back(layer(graph.input({1, 1})));
  sum(sum(results) * 0.1).backward();
  CHECK(is_a_tenth_of(kUses, layer.weight.grad()));
  CHECK(is_a_tenth_of(kUses, layer.bias.grad()));
}

TEST_CASE("so does the gradient of a value that every step of a long loop reads") {
  constexpr Index kSteps = 20'000;
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.parameter(Tensor({1}, {0}));
  Expr state = graph.zeros({1});
  for (Index i = 0; i < kSteps; ++i) state += x;
  (state * 0.1).backward();
  CHECK(is_a_tenth_of(kSteps, x.grad().value()));
}

TEST_CASE("a long list has the same bits in a traced cell") {
  const auto add_many = [](Expr x) {
    std::vector<Expr> terms;
    for (int i = 0; i < 200; ++i) terms.push_back(sin(x * i));
    return sum(terms);
  };
  const Traced<1> traced(add_many);
  Executor executor;
  Graph graph(executor);
  const Expr a = graph.parameter(random_tensor({600}, 1));
  const Expr b = graph.constant(random_tensor({600}, 2));
  CHECK(same_bits(values_of(std::array{traced(a), traced(b)}),
                  values_of(std::array{add_many(a), add_many(b)})));
  sum(traced(a)).backward();
  const Tensor gradient = a.grad().value();
  a.zero_grad();
  sum(add_many(a)).backward();
  CHECK(error(gradient, a.grad().value()) < 1e-5);
}

}  // namespace copse
