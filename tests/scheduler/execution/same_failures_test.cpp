// Batching must not change what fails.

#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

/// A vector of one index. It is computed, so that it is checked only when its op runs.
Expr computed_index(Graph& graph, Index index) {
  return to(graph.input({static_cast<float>(index)}), DType::int64);
}

Expr element(Expr x, Index index) { return index_select(x, 0, computed_index(x.graph(), index)); }

/// `2 * x`. Without a `backward`, it has no gradient.
CustomOp doubling(decltype(CustomOp::Definition::backward) backward = {}) {
  return CustomOp({.name = "double",
                   .result = [](auto inputs) { return inputs[0]; },
                   .forward =
                       [](const ForwardBatch& batch) {
                         for (Index call = 0; call < batch.size(); ++call) {
                           batch.result(call)[0] = 2 * batch.input(call, 0)[0];
                         }
                       },
                   .backward = std::move(backward)});
}

}  // namespace

TEST_CASE("a constant that shares a kernel with a parameter is not differentiated") {
  Executor executor({.check_finite = true});
  Graph graph(executor);
  const Expr learns = graph.parameter(Tensor({1}, {4})) + 0;
  const Expr zero = graph.input({0}) + 0;
  const Parameter weight("w", Tensor({1}, {4}));
  const Expr w = graph.parameter(weight) + 0;
  // The slope of the second power by its exponent is NaN, and that of the first is needed.
  (sqrt(w) + sqrt(zero) + pow(zero + 1, learns + 0) + pow(w - 5, zero + 2)).backward();
  CHECK(weight.grad()[0] == 0.25F - 2);
}

TEST_CASE("a custom op's backward sees only the calls whose input needs it") {
  std::vector<std::pair<std::size_t, float>> seen;
  const CustomOp op = doubling([&](const BackwardBatch& batch, std::size_t input) {
    for (Index call = 0; call < batch.size(); ++call) {
      seen.emplace_back(input, batch.input(call, input)[0]);
    }
  });
  Executor executor({.threads = 1});
  Graph graph(executor);
  const auto learning = [&](float x) { return -graph.parameter(Tensor({1}, {-x})); };
  const auto constant = [&](float x) { return -detach(graph.input({-x})); };
  sum({op(learning(1), constant(2)), op(constant(3), learning(4)), op(constant(5), constant(6))})
      .backward();
  std::ranges::sort(seen);
  CHECK(seen == decltype(seen){{0, 1}, {1, 4}});
}

TEST_CASE("a custom op without a gradient says so from within a traced cell") {
  const Traced<1> cell([op = doubling()](Expr x) { return op(x); });
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.parameter(Tensor({1}, {1}));
  CHECK_FAILS(cell(x).backward(), "'double' has no backward function");
  (cell(graph.input({3})) * x).backward();
  CHECK(x.grad().value().item() == 6);
}

TEST_CASE("a hook in a traced cell is refused, rather than never called") {
  const Traced<1> cell([](Expr x) { return on_grad(x, [](const Tensor&) {}); });
  Executor executor;
  Graph graph(executor);
  CHECK_FAILS(cell(graph.parameter(Tensor())), "must not keep or watch a gradient");
}

TEST_CASE("an operand that nothing reads is not computed") {
  const Traced<2> first([](Expr a, Expr b) {
    std::ignore = log(b);
    return -a;
  });
  const Traced<1> constant([](Expr x) { return x.graph().full({1}, 5); });
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    Graph graph(executor);
    const Expr x = graph.input({1, 2, 3});
    const Expr good = element(x, 1), bad = element(x, 7);
    CHECK(cat({assign(bad, good), first(good, bad), constant(bad)}).value() ==
          Tensor({3}, {2, -2, 5}));
    CHECK(first(good, bad).op().value().inputs.back().id() == bad.id());
  }
}

TEST_CASE("a traced call fails as a whole, whichever outputs are read") {
  const Traced<2, 2> cell([](Expr x, Expr i) { return std::array{-x, index_select(x, 0, i)}; });
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    Graph graph(executor);
    const Expr x = graph.parameter(Tensor({1}, {1}));
    const Expr loss = cell(x, computed_index(graph, 7))[0];
    CHECK_FAILS(loss.value(), "index 7 is outside");
    CHECK_FAILS(loss.backward(), "index 7 is outside");
    CHECK(cell(x, computed_index(graph, 0))[0].item() == -1);
  }
}

TEST_CASE("a replayed call fails only in the outputs that are read, in any batch") {
  const Traced<2, 2> cell([](Expr x, Expr i) { return std::array{-x, index_select(x, 0, i)}; });
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    Graph graph(executor);
    const Expr x = graph.input({1});
    const auto bad = cell(x, graph.indices({7})), good = cell(x, graph.indices({0, 0}));
    CHECK(cat(bad[0], good[1]).value() == Tensor({3}, {-1, 1, 1}));
    CHECK_FAILS(cat(bad[1], good[1]).value(), "index 7 is outside");
  }
}

TEST_CASE("checking looks into each output of a traced cell") {
  const Traced<1, 2> cell([](Expr x) { return std::array{sigmoid(x), log(x)}; });
  Executor executor({.check_finite = true});
  Graph graph(executor);
  CHECK(cell(graph.input({1}))[1].item() == 0);
  CHECK_FAILS(cell(graph.input({-1}))[0].value(), "log: its result holds NaN");
}

TEST_CASE("checking sees a gradient that reaches only an empty tensor, alone as in a batch") {
  Executor executor({.check_finite = true});
  Graph graph(executor);
  const Expr total = sum(graph.parameter(Tensor({2, 0})), 1);
  CHECK_FAILS(sum(sqrt(total)).backward(), "sqrt: its gradient holds an infinity");
}

TEST_CASE("checking lets a mask of minus infinity through, but no op that makes one") {
  Executor executor({.check_finite = true});
  Graph graph(executor);
  const Expr scores = graph.parameter(Tensor({2}, {1, 2}));
  const Expr mask = graph.input({0, -kInfinity});
  for (const Expr masked : {scores + mask, where(mask < 0, -kInfinity, scores),
                            to(scores, DType::float64) + to(mask, DType::float64)}) {
    CHECK(softmax(masked * 0.5).value().to_vector<double>() == std::vector<double>{1, 0});
    select(log_softmax(masked), 0, 0).backward();
  }
  CHECK_FAILS((scores * -3e38).value(), "mul: its result holds an infinity");
  CHECK_FAILS(((mask - 1) / graph.input({0, 1})).value(), "div: its result holds an infinity");
  CHECK_FAILS((mask * 0).value(), "mul: its result holds NaN");
  CHECK_FAILS((-mask).value(), "neg: its result holds an infinity");
}

TEST_CASE("attention gives zeros if every key is masked") {
  Executor executor({.check_finite = true});
  Graph graph(executor);
  for (const DType dtype : {DType::float32, DType::float64}) {
    const auto vector = [&](float x) { return to(graph.input({x}), dtype); };
    const std::array values{vector(3), vector(5)};
    const Expr masked = vector(-kInfinity);
    CHECK(attention(vector(1), std::array{masked, masked}, values).item() == 0);
    CHECK(attention(vector(1), std::array{masked, vector(-1e30F)}, values).item() == 5);
  }
}

TEST_CASE("a small float64 product has the same bits wherever its result lies") {
  const auto run = [](Policy policy) {
    Executor executor({.policy = policy});
    Graph graph(executor);
    std::vector<Expr> results;
    for (int i = 0; i < 4; ++i) {
      const auto wide = [&](const Tensor& x) { return graph.constant(x.to(DType::float64)); };
      results.push_back(matmul(wide(Tensor({1, 1}, {-1})), wide(Tensor({1, 3}))));
    }
    return values_of(results);
  };
  CHECK(same_bits(run(Policy::depth), run(Policy::none)));
}

}  // namespace copse
