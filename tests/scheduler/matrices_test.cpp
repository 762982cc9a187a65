// Samples that are matrices with different numbers of rows.

#include <deque>

#include "tests/support/errors.h"
#include "tests/support/finite_differences.h"
#include "tests/support/matrix_models.h"
#include "tests/support/random_matrices.h"

namespace copse {
namespace {

/// The peak of a backward pass through `record(graph, size)`.
template <class Record>
Index peak_of_backward(Index size, const Record& record) {
  Executor executor({.threads = 1});
  Graph graph(executor);
  sum(record(graph, size)).backward();
  return executor.profile().peak_bytes;
}

}  // namespace

TEST_CASE("64 samples of 64 sizes take as many steps as 64 of one size") {
  for (const bool trains : {false, true}) check_steps_do_not_depend_on_sizes({}, trains);
}

TEST_CASE("models of matrices give the reference's results, and the same bits however they run") {
  const std::array<Index, 6> sizes{7, 1, 20, 2, 7, 70};
  for (const std::string model : kMatrixModels) {
    CAPTURE(model);
    const MatrixRun batched({.threads = 1}, model, sizes, true);
    const MatrixRun expected(oracle_options(), model, sizes, true);
    CHECK(error(batched.losses, expected.losses) < 1e-5);
    CHECK(error(batched.gradients, expected.gradients) < 1e-5);
    CHECK(
        same_bits(batched.losses, MatrixRun({.policy = Policy::none}, model, sizes, false).losses));
    CHECK(same_bits(batched.gradients, MatrixRun({.threads = 3}, model, sizes, true).gradients));
  }
}

// For a longer run, set COPSE_RANDOM_GRAPHS.
TEST_CASE("random graphs of matrices give the reference's results, and the same bits") {
  Executor oracle(oracle_options());
  Executor unbatched({.policy = Policy::none});
  std::deque<Executor> executors;
  for (const Policy policy : {Policy::automatic, Policy::depth, Policy::agenda}) {
    for (const int passes : {0, 1, 2, 3}) {
      executors.emplace_back(
          ExecutorOptions{.policy = policy, .fusion = passes / 2 == 0, .dedup = passes % 2 == 0});
    }
  }
  const char* wanted = std::getenv("COPSE_RANDOM_GRAPHS");
  const auto count = wanted == nullptr ? 2000 : std::stoul(wanted);
  for (unsigned seed = 0; seed < count; ++seed) {
    const bool large = seed % 40 == 0;
    const RandomMatrices graph(seed, {1 + seed % 19, large ? 20U : 6U, 10, large ? 90 : 6});
    CAPTURE(seed);
    const auto expected = graph.run(oracle);
    const auto alone = graph.run(unbatched);
    REQUIRE(error(alone.values, expected.values) < 1e-4);
    for (const std::size_t index : {std::size_t{0}, 1 + seed % (executors.size() - 1)}) {
      for (const bool interrupt : {false, true}) {
        INFO("executor ", index, ", interrupted: ", interrupt);
        const auto batched = graph.run(executors[index], interrupt);
        REQUIRE(same_bits(batched.values, alone.values));
        REQUIRE(error(batched.gradients, expected.gradients) < 1e-4);
      }
    }
  }
}

TEST_CASE("random graphs of matrices have the gradients of finite differences") {
  Executor executor;
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    check_against_finite_differences(executor, RandomMatrices(seed, {2 + seed % 7, 6, 10}), seed);
  }
}

TEST_CASE("an op on a matrix is one node, whatever its rows") {
  ParameterSet parameters;
  const Linear layer(parameters, "layer", 64, 64);
  Executor executor;
  Graph graph(executor);
  const Expr x = layer(graph.constant(random_tensor({1000, 64}, 0)));
  const Expr weight = graph.parameter(layer.bias), ids = graph.indices(std::vector<Index>(1000, 2));
  const Expr first = layer(x);
  const std::array results{leaky_relu(x),
                           gelu(x),
                           layer_norm(x, {64}, weight, weight),
                           softmax(x),
                           index_select(x, 0, ids),
                           segment_sum(x, 0, ids, 3),
                           x * weight,
                           sum(x, 0)};
  for (const Expr y : results) {
    CHECK(y.op()->inputs.front().id() == x.id());
  }
  CHECK(first.id() == ids.id() + 1);
}

TEST_CASE("indexing a table has a gradient of the rows used, whether or not the ids are computed") {
  constexpr Index kWords = 30'000, kWidth = 128;
  for (const bool computed : {false, true}) {
    ParameterSet parameters;
    const Parameter table = parameters.add("table", {kWords, kWidth}, init::constant(1));
    Executor executor({.threads = 1});
    Optimizer optimizer(executor, parameters, Sgd{1}, {.l2 = 0.5F});
    Graph graph(executor);
    std::vector<Expr> losses;
    for (Index sample = 1; sample <= 32; ++sample) {
      const Expr ids = graph.indices(std::vector<Index>(sample, 10 * sample));
      losses.push_back(sum(index_select(graph.parameter(table), 0, computed ? ids + 0 : ids)));
    }
    sum(losses).backward();
    optimizer.step();
    CAPTURE(computed);
    CHECK(executor.profile().peak_bytes < kWords * kWidth);
    CHECK(table.value()[30 * kWidth] == 1 - 0.5F - 3);
    CHECK(table.value()[31 * kWidth] == 1);  // A dense gradient would have let it decay.
  }
}

TEST_CASE("the gradient of rows that are picked one by one costs just those rows") {
  using Pick = Expr (*)(Expr, Index);
  for (const Pick pick : std::array<Pick, 3>{
           [](Expr x, Index row) { return select(x, 0, row); },
           [](Expr x, Index row) { return slice(x, 0, row, row + 1); },
           [](Expr x, Index row) { return index_select(x, 0, x.graph().indices({row})); }}) {
    for (const bool as_rows : {false, true}) {
      const auto record = [&](Graph& graph, Index size) {
        const Expr given = graph.parameter(Tensor(Shape{size, 16}));
        const Expr matrix = as_rows ? tanh(slice(given, 0, 0, size)) : given;
        std::vector<Expr> rows(size);
        for (Index row = 0; row < size; ++row) rows[row] = tanh(pick(matrix, row));
        return sum(rows);
      };
      CHECK(peak_of_backward(2000, record) < 15 * peak_of_backward(200, record));
    }
  }
}

TEST_CASE("samples with no rows or no edges batch with the others") {
  ParameterSet parameters;
  const Linear layer(parameters, "layer", 3, 3);
  const LayerNorm norm(parameters, "norm", 3);
  const MultiheadAttention attention(parameters, "attention", 3, 1);
  Executor executor;
  Graph graph(executor);
  const auto record = [&](Index rows, const std::vector<Index>& ends) {
    const Expr x = attention(norm(layer(graph.constant(random_tensor({rows, 3}, 1)))));
    const Expr edges = graph.indices(ends), sent = index_select(x, 0, edges);
    const Expr weighted = segment_softmax(sent, 0, edges, rows) * sent;
    return sum(segment_sum(weighted, 0, edges, rows) + segment_max(sent, 0, edges, rows) +
                   segment_mean(sent, 0, edges, rows),
               0);
  };
  const std::vector<Expr> results{record(0, {}), record(2, {}), record(2, {0, 1, 1})};
  sum(sum(results)).backward();
  const std::vector<Tensor> gradients = take_gradients(parameters);
  CHECK(results[0].value() == Tensor(Shape{3}));
  CHECK(results[1].value() == Tensor(Shape{3}));
  CHECK(results[2].value() != Tensor(Shape{3}));

  sum(record(2, {0, 1, 1})).backward();
  CHECK(error(take_gradients(parameters), gradients) < 1e-6);
  sum(record(0, {})).backward();
  CHECK(layer.weight.grad() == Tensor(layer.weight.shape()));
}

TEST_CASE("a bad index or a wrong number of rows names the op, the sample and the numbers") {
  ParameterSet parameters;
  const Embedding table(parameters, "table", 5, 2);
  Executor executor;
  Graph graph(executor);
  const Expr good = index_select(table(graph, {0, 1, 2}), 0, graph.indices({2, 0}));
  graph.begin_sample(12);
  const Expr x = table(graph, {0, 1, 2}), known = graph.indices({0, 7, 1});
  const auto with_good = [&](Expr bad) { graph.evaluate(std::array{good, bad}); };
  const std::string outside = ": index 7 is outside an axis of extent 3 in sample 12";
  for (const Expr ids : {known, known + 0}) {
    CHECK_FAILS(with_good(index_select(x, 0, ids)), "index_select" + outside);
    CHECK_FAILS(with_good(segment_sum(x, 0, ids, 3)), "segment_sum" + outside);
    CHECK_FAILS(with_good(segment_mean(x, 0, ids, 3)), "segment_mean" + outside);
    CHECK_FAILS(with_good(segment_max(x, 0, ids, 3)), "segment_max" + outside);
    CHECK_FAILS(with_good(segment_softmax(x, 0, ids, 3)), "segment_softmax" + outside);
    CHECK_FAILS(with_good(table(graph, ids)),
                "lookup: index 7 is outside an axis of extent 5 in sample 12");
  }
  CHECK_FAILS(segment_sum(x, 0, graph.indices({0, 1}), 3),
              "segment_sum: got 2 indices for dim 0 of shape [3, 2] in sample 12");
  CHECK_FAILS(x + good, "add: shapes [3, 2] and [2, 2] do not broadcast in sample 12");
  CHECK_FAILS(cat(x, good, 1), "cat: shapes [3, 2] and [2, 2] differ beyond dim 1 in sample 12");
  CHECK(good.value().shape() == Shape{2, 2});
}

TEST_CASE("a softmax by segments is finite however far apart their scores are") {
  Executor executor;
  Graph graph(executor);
  const Expr scores = graph.input({-200, 200, -200, 200});
  CHECK(segment_softmax(scores, 0, graph.indices({0, 1, 0, 1}), 2).to_vector() ==
        std::vector(4, 0.5F));
}

TEST_CASE("models of matrices get the gradients of one graph from groups") {
  for (const std::string model : kMatrixModels) {
    const std::vector<Index> sizes{5, 2, 30, 9, 1, 17, 4, 12};
    const MatrixRun expected({}, model, sizes, true);
    ParameterSet parameters;
    const auto workload = bench::make_matrix_workload(model, parameters);
    for (unsigned i = 0; i < sizes.size(); ++i) {
      workload->add_sample(matrix_sample(model, sizes[i], i));
    }
    Executor executor({.threads = 3});
    parallel_backward(
        executor, std::ssize(sizes),
        [&](Graph& graph, Index i) { return workload->loss(graph, i) / sizes.size(); },
        {.sizes = sizes, .samples_per_group = 2});
    CAPTURE(model);
    CHECK(error(take_gradients(parameters), expected.gradients) < 1e-5);
  }
}

}  // namespace copse
