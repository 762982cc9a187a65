// Work that is saved because it has been seen before: equal inputs, and whole plans.

#include <doctest/doctest.h>

#include "tests/support/errors.h"
#include "tests/support/random_graph.h"

namespace copse {

TEST_CASE("equal inputs are repeats, however large, and inputs that differ anywhere are not") {
  for (const Index size : {1, 32, 33, 5000}) {
    Executor executor;
    Graph graph(executor);
    std::vector<Expr> totals;
    const Index distinct = std::min<Index>(size, 40);
    for (Index i = 0; i < 3 * distinct; ++i) {
      Tensor one_hot(Shape{size});
      one_hot.values()[i % distinct * 7 % size] = static_cast<float>(1 + i % distinct);
      totals.push_back(sum(graph.constant(one_hot)));
    }
    const std::vector<Tensor> values = values_of(totals);
    CAPTURE(size);
    for (Index i = 0; i < 3 * distinct; ++i) REQUIRE(values[i].item<Index>() == 1 + i % distinct);
    CHECK(executor.profile().repeated_ops == 2 * distinct);
  }
}

TEST_CASE(
    "equal bits of another shape or dtype are another input, and each leaf has its gradient") {
  Executor executor;
  Graph graph(executor);
  const std::vector<float> six{1, 2, 3, 4, 5, 6};
  const std::vector<Tensor> sums =
      values_of(std::array{sum(graph.input(six, {2, 3}), {0}), sum(graph.input(six, {3, 2}), {0}),
                           1 / graph.input({0.0F}), 1 / graph.input({-0.0F}),
                           graph.input({0, 0}) + 1, graph.indices({0}) + 1});
  CHECK(sums == std::vector{Tensor({3}, {5, 7, 9}), Tensor({2}, {9, 12}), Tensor({1}, {kInfinity}),
                            Tensor({1}, {-kInfinity}), Tensor({2}, {1, 1}),
                            Tensor({1}, std::vector<Index>{1})});
  const Expr a = graph.parameter(Tensor({1}, {3})), b = graph.parameter(Tensor({1}, {3}));
  (a * a + b).backward();
  CHECK(a.grad() == Tensor({1}, {6}));
  CHECK(b.grad() == Tensor({1}, {1}));
}

// A graph's plan is remembered the second time that it is seen, and used the third.
TEST_CASE("a remembered plan changes no bit of a value or of a later gradient") {
  Executor warm;
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    const RandomGraph graph(seed, {1 + seed % 9, 6, 12});
    Executor cold;
    const auto expected = graph.run(cold, true);
    for (int turn = 0; turn < 4; ++turn) {
      const auto again = graph.run(warm, true);
      REQUIRE(same_bits(again.values, expected.values));
      REQUIRE(same_bits(again.gradients, expected.gradients));
    }
  }
}

TEST_CASE("a remembered plan reads each graph's own inputs, indices and weights") {
  Executor executor, oracle(oracle_options());
  for (Index turn = 0; turn < 60; ++turn) {
    const Parameter weight("weight", random_tensor({2 + turn / 30, 4}, turn));
    const auto run = [&](Executor& on) {
      Graph graph(on);
      const Expr rows = linear(graph.constant(random_tensor({3, 4}, turn)), weight);
      const Expr picked = index_select(rows, 0, graph.indices({turn / 5 % 3, 0}));
      return graph.infer(std::array{turn / 15 % 2 == 0 ? tanh(picked) : exp(picked)});
    };
    CAPTURE(turn);
    REQUIRE(error(run(executor), run(oracle)) < 1e-6);
  }
}

TEST_CASE("a remembered plan that fails leaves its graph usable") {
  Executor executor;
  for (int turn = 0; turn < 5; ++turn) {
    Graph graph(executor);
    const Expr x = exp(graph.input({0, 0}));
    const Expr picked = index_select(x, 0, to(graph.input({turn < 4 ? 1.0F : 9.0F}), DType::int64));
    if (turn == 4) CHECK_FAILS(picked.value(), "index 9");
    if (turn < 4) CHECK(picked.item() == 1);
    CHECK(sum(x).item() == 2);
  }
}

}  // namespace copse
