// Values worked out by hand, for what the reference kernels share with the tuned ones.

#include <doctest/doctest.h>

#include "tests/support/numbers.h"

namespace copse {
namespace {

struct Recording {
  Executor executor;
  Graph graph{executor};
};

Tensor vector(std::vector<float> values) {
  const Shape shape{values.size()};
  return {shape, std::move(values)};
}

}  // namespace

TEST_CASE_FIXTURE(Recording, "arithmetic takes constants and scalars on either side") {
  Expr x = graph.input({2, 4});
  CHECK((1 - x).value() == vector({-1, -3}));
  CHECK((x - 1).value() == vector({1, 3}));
  CHECK((8 / x).value() == vector({4, 2}));
  CHECK((x / 8).value() == vector({0.25, 0.5}));
  CHECK((sum(x) - x).value() == vector({4, 2}));
  CHECK((x - sum(x)).value() == vector({-4, -2}));
  x *= x;
  x += 2 * -x;
  CHECK(x.value() == vector({-4, -16}));
}

TEST_CASE_FIXTURE(Recording, "samples that add different constants each get their own") {
  const Expr x = graph.input({0});
  const std::vector sums{x + 1.1F, x + 1.2F, x + 1.3F};
  CHECK(values_of(sums) == std::vector{vector({1.1F}), vector({1.2F}), vector({1.3F})});
  CHECK(profile_of(executor, "add").buckets == 1);
}

TEST_CASE_FIXTURE(Recording, "slices of one width at different places each get their own") {
  const Expr x = graph.input({1, 2, 3, 4});
  const std::vector parts{-slice(x, 0, 2, 4), -slice(x, 0, 0, 2),
                          -slice(slice(x, 0, 1, 4), 0, 0, 2)};
  CHECK(values_of(parts) == std::vector{vector({-3, -4}), vector({-1, -2}), vector({-2, -3})});
}

TEST_CASE_FIXTURE(Recording, "cat, slice and split work on the first axis") {
  const Expr matrix = graph.constant(Tensor({3, 2}, {1, 2, 3, 4, 5, 6}));
  CHECK(slice(matrix, 0, 1, 3).value() == Tensor({2, 2}, {3, 4, 5, 6}));
  const auto [top, middle, bottom] = split<3>(matrix);
  CHECK(cat({bottom, top}).value() == Tensor({2, 2}, {5, 6, 1, 2}));
  CHECK(cat({sum(middle), reshape(middle, {2})}).value() == vector({7, 3, 4}));
}

TEST_CASE_FIXTURE(Recording, "products follow the row-major layout") {
  const Parameter weight("weight", {{2, 3}, {1, 2, 3, 4, 5, 6}});
  const Parameter bias("bias", vector({10, 20}));
  const Expr x = graph.input({1, 0, -1});
  const Expr matrix = graph.parameter(weight);
  CHECK(linear(x, weight, bias).value() == vector({8, 18}));
  CHECK(matmul(matrix, x).value() == vector({-2, -2}));
  CHECK(matmul(graph.input({1, 10}), matrix).value() == vector({41, 52, 63}));
  CHECK(matmul(matrix, reshape(matrix, {3, 2})).value() == Tensor({2, 2}, {22, 28, 49, 64}));
  CHECK(matmul(x, x).value() == Tensor({}, {2}));
}

TEST_CASE_FIXTURE(Recording, "softmax and cross-entropy survive huge logits") {
  const Expr logits = graph.input({1000, 1000, -1000, -kInfinity});
  CHECK(softmax(logits).value() == vector({0.5, 0.5, 0, 0}));
  CHECK(cross_entropy(logits, 0).item() == doctest::Approx(std::log(2)));
  CHECK(cross_entropy(logits, 2).item() == doctest::Approx(2000 + std::log(2)));
}

TEST_CASE_FIXTURE(Recording, "an input is copied when it is recorded") {
  std::vector<float> buffer{1, 2};
  const Expr x = graph.input(buffer);
  buffer.assign(1000, 7);
  CHECK((x + x).value() == vector({2, 4}));
}

TEST_CASE_FIXTURE(Recording, "interleaved lookups in two tables keep apart") {
  const Parameter small("small", {{2, 2}, {1, 2, 3, 4}});
  const Parameter large("large", {{4, 2}, {10, 20, 30, 40, 50, 60, 70, 80}});
  const std::vector rows{-graph.lookup(large, 3), -graph.lookup(small, 1), -graph.lookup(large, 1),
                         -graph.lookup(small, 1), -graph.lookup(large, 3), -graph.lookup(small, 0)};
  CHECK(cat(rows).value() == vector({-70, -80, -3, -4, -30, -40, -3, -4, -70, -80, -1, -2}));
  sum(sum(rows)).backward();
  CHECK(small.grad() == Tensor({2, 2}, {-1, -1, -2, -2}));
  CHECK(large.grad() == Tensor({4, 2}, {0, 0, -1, -1, 0, 0, -2, -2}));
}

TEST_CASE_FIXTURE(Recording, "sums of 1, 3 and 4 terms share a bucket") {
  const Parameter table("table", {{4, 1}, {1, 2, 4, 8}});
  std::vector<Expr> rows;
  for (const Index row : {0, 1, 2, 3}) rows.push_back(graph.lookup(table, row));
  const std::span all(rows);
  const Expr sums = cat({sum(all.first(1)), sum(all.first(3)), sum(all)});
  matmul(sums, graph.input({100, 10, 1})).backward();
  CHECK(sums.value() == vector({1, 7, 15}));
  CHECK(table.grad() == Tensor({4, 1}, {111, 11, 11, 1}));
  CHECK(profile_of(executor, "sum").buckets == 1);
}

TEST_CASE("tensors without elements go through ops and gradients") {
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    Graph graph(executor);
    const Parameter none("none", Tensor(Shape{0}));
    const Parameter to_none("to_none", Tensor({0, 2}));
    const Parameter from_none("from_none", Tensor({2, 0}));
    const Parameter pair("pair", vector({3, 4}));
    const Expr x = graph.parameter(pair);
    const Expr empty =
        softmax(tanh(graph.parameter(none) * linear(x, to_none)) + slice(x, 0, 1, 1));
    CHECK(sum({empty, dropout(empty, 0.5), graph.lookup(from_none, 1)}).value().shape() ==
          Shape{0});

    const Expr loss = sum(cat({empty, x, empty}) * linear(empty, from_none, pair)) + sum(empty) +
                      matmul(empty, empty);
    loss.backward();
    CHECK(loss.item() == 25);
    CHECK(pair.grad() == vector({6, 8}));
    CHECK(from_none.grad().shape() == Shape{2, 0});
  }
}

TEST_CASE("long sums, and the gradients of long broadcasts, keep float32's precision") {
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    Graph graph(executor);
    CHECK(std::abs(sum(graph.full({4'000'000}, 0.1)).item() - 400'000) < 1);
    const Expr bias = graph.parameter(Tensor(Shape{2}));
    mean(graph.zeros({1'000'000, 2}) + bias).backward();
    CHECK(error(bias.grad().value(), Tensor({2}, {0.5, 0.5})) < 1e-6);
  }
}

TEST_CASE("small slopes and float64 scales are not lost to rounding") {
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.parameter(Tensor({}, {-20}));
  binary_cross_entropy_with_logits(x, graph.zeros({})).backward();
  CHECK(std::abs(x.grad().value().item() / std::exp(-20.0) - 1) < 1e-5);
  CHECK(max(dropout(graph.full({50}, 1, DType::float64), 0.1)).item<double>() == 1 / 0.9);
  CHECK(linear(graph.parameter(Tensor({0, 2})), Parameter("w", Tensor({3, 2}))).requires_grad());
}

TEST_CASE("float16 and bfloat16 pass through a graph, and so do their gradients") {
  Executor executor;
  const Tensor x = random_tensor({3, 5}, 1), upstream = random_tensor({3, 5}, 2);
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    Graph graph(executor);
    const Expr half = graph.parameter(x.to(dtype));
    CHECK(same_bits(to(graph.constant(x), dtype).value(), x.to(dtype)));
    CHECK(same_bits(t(half).value(), t(graph.constant(x)).value().to(dtype)));
    CHECK(graph.full({}, 0.1, dtype).value() == Tensor({}, {0.1F}).to(dtype));
    sum(to(half, DType::float32) * graph.constant(upstream)).backward();
    CHECK(same_bits(half.grad().value_or(Tensor()), upstream.to(dtype)));
  }
  Graph graph(executor);
  const Expr both =
      cat({graph.full({1}, 1e30, DType::bfloat16), graph.full({1}, 0.1, DType::float16)});
  CHECK(both.value() == Tensor({2}, {0x1.94p99F, 0x1.998p-4F}));
}

}  // namespace copse
