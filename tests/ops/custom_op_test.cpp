#include "tests/ops/hypotenuse.h"
#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

CustomOp with_forward(std::function<void(const ForwardBatch&)> forward) {
  return CustomOp(
      {"mine", [](std::span<const TensorType> inputs) { return inputs[0]; }, std::move(forward)});
}

}  // namespace

TEST_CASE("a custom op gets all samples in one call, however deep their inputs are") {
  Executor executor({.threads = 1});
  Graph graph(executor);
  std::vector<Index> sizes;
  std::vector<Expr> results;
  {
    const CustomOp twice = with_forward([&](const ForwardBatch& batch) {
      sizes.push_back(batch.size());
      for (Index call = 0; call < batch.size(); ++call) {
        batch.result(call)[0] += 2 * batch.input(call, 0)[0];
      }
    });
    for (Expr x = graph.input({0}); results.size() < 100; x += 1) results.push_back(twice(x));
  }
  const std::vector<Tensor> values = graph.infer(results);
  CHECK(sizes == std::vector<Index>{100});
  CHECK(values[99].item() == 198);
  CHECK(results[0].op().value().name == "mine");
}

TEST_CASE("a large batch of a custom op is shared among threads, and a refusal names its sample") {
  Executor executor({.threads = 2});
  Graph graph(executor);
  const CustomOp positive = with_forward([](const ForwardBatch& batch) {
    for (Index call = 0; call < batch.size(); ++call) {
      if (batch.input(call, 0)[0] < 0) batch.refuse(call, "it is negative");
      batch.result(call)[0] = batch.input(call, 0)[0];
    }
  });
  std::vector<Expr> results;
  for (std::uint32_t sample = 0; sample < 400; ++sample) {
    graph.begin_sample(sample);
    results.push_back(positive(graph.full({300}, sample == 399 ? -1.0 : sample)));
  }
  CHECK_FAILS(graph.infer(results), "mine: it is negative in sample 399");
  results.pop_back();
  CHECK(graph.infer(results).back()[0] == 398);
}

TEST_CASE("a custom op works inside a traced cell") {
  Executor executor;
  Graph graph(executor);
  const Traced<2> cell([](Expr x, Expr y) { return hypotenuse(x, y); });
  const Expr x = graph.parameter(Tensor({1}, {3}));
  const Expr y = cell(x, graph.input({4}));
  y.backward();
  CHECK(y.item() == 5);
  CHECK(x.grad().value().item() == 0.6F);
}

TEST_CASE("misusing a custom op throws in its name") {
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.parameter(Tensor({1}, {3}));
  const auto run = [&](std::function<void(const ForwardBatch&)> forward) {
    with_forward(std::move(forward))(x).value();
  };
  CHECK_FAILS(run({}), "custom op: 'mine' needs a name, a shape rule and a forward function");
  CHECK_FAILS(run([](const ForwardBatch& batch) { batch.input<double>(0, 0); }),
              "mine: cannot treat elements of float32 as float64");
  CHECK_FAILS(run([](const ForwardBatch& batch) { batch.input(0, 1); }),
              "mine: there is no input 1");
  CHECK_FAILS(run([](const ForwardBatch& batch) { batch.result(1); }),
              "mine: call 1 is outside a batch of 1");
  CHECK_THROWS_AS(run([](const ForwardBatch&) { throw std::domain_error("no"); }),
                  std::domain_error);

  const CustomOp zero = with_forward([](const ForwardBatch&) {});
  CHECK_FAILS(zero(), "mine: needs at least one input");
  CHECK_FAILS(zero(x).backward(), "backward: 'mine' has no backward function");
  (zero(detach(x)) + x).backward();
  CHECK(x.grad().value().item() == 1);
  const Expr constant = graph.input({2});
  (zero(constant * constant) + constant * x).backward();  // The two products share a bucket.
  CHECK(x.grad().value().item() == 3);
}

}  // namespace copse
