#include "bench/heap.h"
#include "tests/support/errors.h"
#include "tests/support/forest.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("a batch 100 times the last one just works, to the same bits") {
  const TestModel model(16);
  const auto forest = random_forest(500, TestModel::kWords);
  Executor executor;
  Graph graph(executor);
  const std::vector<Tensor> few = values_of(model.roots(graph, std::span(forest).first(5)));
  graph.clear();
  std::vector<Tensor> many = values_of(model.roots(graph, forest));
  many.resize(5);
  CHECK(same_bits(many, few));
}

TEST_CASE("passing the memory limit throws with the sizes, and the graph carries on") {
  Executor executor({.memory_limit = 10'000});
  Graph graph(executor);
  const Expr small = graph.full({1600}, 1);
  CHECK(small.value()[0] == 1);
  CHECK_FAILS(tanh(small).value(),
              "needs 6400 bytes beside the 6400 that the graph holds, but the limit is 10000");
  CHECK(sum(small).item() == 1600);
}

TEST_CASE("values that exist only inside a kernel count against the limit, and in the peak") {
  constexpr Index kSide = 1000, kMatrixBytes = kSide * kSide * sizeof(float);
  const auto run = [](Executor& executor) {
    Graph graph(executor);
    const Expr x = graph.full({kSide}, 0);
    return sum(exp(unsqueeze(x, 0) - unsqueeze(x, 1))).item();
  };
  Executor limited({.memory_limit = kMatrixBytes});
  CHECK_FAILS(run(limited), "but the limit is");
  Executor executor;
  CHECK(run(executor) == kSide * kSide);
  CHECK(executor.profile().peak_bytes > kMatrixBytes);
}

TEST_CASE("what an executor holds for later batches stays within the limit too") {
  constexpr Index kLimit = 4'000'000, kFloats = kLimit / sizeof(float), kBookkeeping = 100'000;
  Executor executor({.threads = 1, .memory_limit = kLimit});
  const auto before = bench::heap_use().bytes;
  // Each of these nearly fills the limit: with kept values, with scratch, and with temporaries.
  const std::array<std::function<Expr(Graph&)>, 3> programs{
      [](Graph& graph) { return graph.full({kFloats * 9 / 10}, 1); },
      [](Graph& graph) { return sum(graph.full({kFloats * 9 / 10}, 1)); },
      [](Graph& graph) {
        return matmul(graph.full({2, kFloats / 5}, 1), graph.full({kFloats / 5, 2}, 2));
      }};
  for (const std::size_t program : {0, 1, 2, 0, 2, 1, 0}) {
    Graph graph(executor);
    const Expr result = programs[program](graph);
    graph.infer({&result, 1});
    CHECK(bench::heap_use().bytes - before < kLimit + kBookkeeping);
  }
}

TEST_CASE("an evaluation that fails its check gives its memory back") {
  Executor executor({.memory_limit = 10'000, .check_finite = true});
  Graph graph(executor);
  CHECK_FAILS(graph.full({2000}, kNaN).value(), "holds NaN");
  CHECK(graph.full({2000}, 1).value()[0] == 1);
}

TEST_CASE("giving back what a failed evaluation allocated spares the values from before it") {
  Executor executor({.memory_limit = 400'000, .check_finite = true});
  Graph graph(executor);
  const Expr kept = graph.full({40'000}, 1);
  CHECK(kept.value()[0] == 1);
  CHECK_FAILS(graph.full({30'000}, kNaN).value(), "holds NaN");
  CHECK(graph.full({1}, 2).item() == 2);
  CHECK(kept.value()[0] == 1);
}

TEST_CASE("inference needs far less memory than training") {
  const TestModel model(64);
  const auto forest = random_forest(64, TestModel::kWords);
  Executor executor;
  Graph graph(executor);
  graph.infer(model.roots(graph, forest));
  const Index inference = executor.profile().peak_bytes;
  graph.clear();
  model.loss(graph, forest).backward();
  CHECK(inference < executor.profile().peak_bytes / 2);
}

TEST_CASE("memory is flat over 10,000 batches") {
  const TestModel model(4);
  const auto forest = random_forest(101, 50);
  Executor executor({.threads = 1});
  Optimizer optimizer(executor, model.parameters, Adagrad{});
  const auto train = [&](std::size_t batches) {
    for (std::size_t i = 0; i < batches; ++i) {
      Graph graph(executor);
      model.loss(graph, std::span(forest).subspan(i % 100, 2), 0.1F).backward();
      optimizer.step();
    }
    return bench::heap_use().bytes;
  };
  const auto warm = train(200);
  CHECK(train(10'000) == warm);
}

#ifdef NDEBUG  // The verifiers that other builds run allocate.
TEST_CASE("a warm executor's allocations do not grow with the graph") {
  ParameterSet parameters;
  const Embedding embedding(parameters, "embedding", 1000, 8);
  const BinaryTreeLstm cell(parameters, 8, 8);
  Executor executor({.threads = 1});
  const auto allocations = [&](Index leaves) {
    const auto before = bench::heap_use().allocations;
    Graph graph(executor);
    LstmState state = cell.leaf(embedding(graph, 0));
    for (Index i = 1; i < leaves; ++i) state = cell.inner(state, cell.leaf(embedding(graph, i)));
    sum(state.h).backward();
    return bench::heap_use().allocations - before;
  };
  CHECK(allocations(1000) > 20);
  allocations(1000);
  CHECK(allocations(1000) <= 1);
}
#endif

}  // namespace copse
