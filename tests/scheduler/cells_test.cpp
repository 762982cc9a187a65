#include <doctest/doctest.h>

#include "scheduler/batching/select.h"
#include "tests/support/cell_models.h"
#include "tests/support/forest.h"
#include "tests/support/random_graph.h"

namespace copse {
namespace {

/// How many instructions of a plan are cells.
std::size_t cells_in(const std::string& plan) {
  std::size_t count = 0;
  for (auto at = plan.find("= cell"); at != std::string::npos; at = plan.find("= cell", at + 1)) {
    ++count;
  }
  return count;
}

/// Shows an executor more cells than its library keeps.
void overflow_library(Executor& executor) {
  Graph graph(executor);
  for (std::size_t i = 0; i <= detail::Selection::kMostLearned; ++i) {
    std::vector<Expr> ends;
    for (const unsigned seed : {1, 2}) {
      const Expr x = graph.constant(random_tensor({static_cast<Index>(i + 1)}, seed));
      ends.push_back(tanh(sigmoid(x) * x));
    }
    REQUIRE(cells_in(graph.explain(ends)) == 1);
    graph.evaluate(ends);
  }
}

}  // namespace

TEST_CASE("cells give the reference's values and gradients") {
  Executor oracle(oracle_options());
  for (const CellModel& model : cell_models()) {
    for (const Index width : {1, 5, 67}) {
      INFO(model.name, ", width ", width);
      Executor executor;
      CHECK(error(model.run(executor, width), model.run(oracle, width)) < 1e-5);
    }
  }
}

TEST_CASE("large work that all samples share is in no cell, and so runs once") {
  const Parameter table("table", random_tensor({100, 64}, 1));
  Executor executor;
  Graph graph(executor);
  std::vector<Expr> results;
  for (Index i = 0; i < 8; ++i) {
    const Expr row = graph.lookup(table, i);
    results.push_back(row + sqrt(sum(abs(graph.parameter(table)))));
  }
  const std::string plan = graph.explain(results);
  CAPTURE(plan);
  CHECK(plan.starts_with("step 0: 1 rows"));
  CHECK(plan.find("abs(table)") != std::string::npos);
  CHECK(plan.find("reduce_sum(") != std::string::npos);
}

TEST_CASE("the library of cells changes no bit, whether it is empty, warm or full") {
  Executor warm;
  for (const CellModel& model : cell_models()) {
    INFO(model.name);
    Executor cold;
    const std::vector<Tensor> expected = model.run(cold);
    model.run(warm, 5, 1);
    CHECK(same_bits(model.run(warm), expected));
    overflow_library(warm);
    CHECK(same_bits(model.run(warm), expected));
  }
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    if (seed % 100 == 50) overflow_library(warm);
    const RandomGraph graph(seed, {1 + seed % 3, 12, 12});
    Executor cold;
    const auto expected = graph.run(cold), found = graph.run(warm);
    REQUIRE(same_bits(found.values, expected.values));
    REQUIRE(same_bits(found.gradients, expected.gradients));
  }
}

TEST_CASE("runs that look alike keep their own cells, in one graph and from one to the next") {
  using Run = Expr (*)(Expr, Expr);
  const std::vector<Run> lookalikes{
      [](Expr x, Expr y) { return tanh(exp(x) - y) * x; },
      [](Expr x, Expr y) { return tanh(exp(x) - y) * y; },
      [](Expr x, Expr /*y*/) { return tanh(exp(x) - x) * x; },
      [](Expr x, Expr y) { return tanh(y - exp(x)) * x; },
      [](Expr x, Expr y) { return tanh(exp(x) - y) / x; },
      [](Expr x, Expr y) { return -(tanh(exp(x) - y) * x); },
      [](Expr x, Expr y) {
        const Expr inner = exp(x);
        return tanh(inner - y) * inner;
      },
      [](Expr x, Expr /*y*/) { return tanh(exp(slice(x, 0, 0, 2)) * 2); },
      [](Expr x, Expr /*y*/) { return tanh(exp(slice(x, 0, 1, 3)) * 2); },
      [](Expr x, Expr /*y*/) { return tanh(exp(slice(x, 0, 1, 3)) * 3); }};
  const auto values = [](Executor& executor, std::span<const Run> runs, bool has_cells) {
    Graph graph(executor);
    std::vector<Expr> ends;
    for (const unsigned seed : {1, 2}) {
      for (const Run run : runs) {
        const Expr x = graph.constant(random_tensor({4}, seed));
        ends.push_back(run(x, graph.constant(random_tensor({4}, 10 + seed))));
      }
    }
    CHECK((cells_in(graph.explain(ends)) > 0) == has_cells);
    return graph.infer(ends);
  };
  Executor warm, plain({.fusion = false});
  for (const Run& run : lookalikes) {
    CAPTURE(&run - lookalikes.data());
    CHECK(same_bits(values(warm, {&run, 1}, true), values(plain, {&run, 1}, false)));
  }
  CHECK(same_bits(values(warm, lookalikes, true), values(plain, lookalikes, false)));
}

TEST_CASE("a tree-LSTM has one cell for each level, from its first batch on") {
  const TestModel model(8);
  const std::vector<TestTree> forest = random_forest(16, TestModel::kWords);
  Executor executor;
  Graph graph(executor);
  const std::vector<Expr> roots = model.roots(graph, forest);
  const std::string plan = graph.explain(roots);
  CHECK(std::cmp_equal(cells_in(plan), levels_of(forest)));
  CHECK(graph.explain(roots) == plan);
}

TEST_CASE("samples that are evaluated one by one have cells from the second on") {
  Executor executor;
  Graph graph(executor);
  std::vector<Expr> ends;
  for (const float value : {1.0F, 2.0F, 3.0F}) ends.push_back(tanh(exp(-graph.input({value}))));
  std::vector<std::size_t> cells;
  for (const Expr& end : ends) {
    cells.push_back(cells_in(graph.explain({&end, 1})));
    end.value();
  }
  CHECK(cells == std::vector<std::size_t>{0, 1, 1});
}

TEST_CASE("samples that share an input are rows of one cell") {
  Executor executor;
  Graph graph(executor);
  std::vector<Expr> ends;
  for (const float value : {1.0F, 2.0F}) {
    const Expr x = graph.input({value});
    for (const float shift : {1.0F, 2.0F, 4.0F}) ends.push_back(-exp(x + shift));
  }
  CHECK(cells_in(graph.explain(ends)) == 1);
  CHECK(values_of(ends).back()[0] == doctest::Approx(-std::exp(6)));
  CHECK(profile_of(executor, "exp").buckets == 1);
}

TEST_CASE("reading inside a cell counts as recomputing only what the cell had computed") {
  Executor executor;
  Graph graph(executor);
  std::vector<Expr> unread, ends;
  for (const float value : {1.0F, 2.0F}) {
    const Expr inner = exp(-graph.input({value}));
    unread.push_back(log(inner));
    ends.push_back(tanh(inner));
  }
  REQUIRE(cells_in(graph.explain(ends)) == 1);
  graph.evaluate(ends);
  CHECK(unread.back().value()[0] == doctest::Approx(-2));
  CHECK(executor.profile().recomputed_ops == 2);  // The negation and `inner`.
}

}  // namespace copse
