#include <doctest/doctest.h>

#include "scheduler/cells/library.h"
#include "tests/support/cell_models.h"
#include "tests/support/forest.h"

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

TEST_CASE("the library of cells changes no bit, whether it is empty, warm or full") {
  Executor warm;
  const auto overflow = [&] {
    Graph graph(warm);
    for (std::size_t i = 0; i <= detail::CellLibrary::kMostEntries; ++i) {
      const Expr x = graph.constant(random_tensor({static_cast<Index>(i + 1)}, i));
      const Expr y = tanh(sigmoid(x) * x);
      REQUIRE(cells_in(graph.explain({&y, 1})) == 1);
      y.value();
    }
  };
  for (const CellModel& model : cell_models()) {
    INFO(model.name);
    Executor cold;
    const std::vector<Tensor> expected = model.run(cold);
    model.run(warm, 5, 1);
    CHECK(same_bits(model.run(warm), expected));
    overflow();
    CHECK(same_bits(model.run(warm), expected));
  }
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

TEST_CASE("samples that are evaluated one after another each have their cells") {
  Executor executor;
  Graph graph(executor);
  std::vector<Expr> ends;
  for (const float value : {1.0F, 2.0F}) ends.push_back(tanh(exp(-graph.input({value}))));
  for (const Expr& end : ends) {
    CHECK(cells_in(graph.explain({&end, 1})) == 1);
    end.value();
  }
}

TEST_CASE("samples that share an input are rows of one cell") {
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.input({1, 2});
  std::vector<Expr> ends;
  for (const float shift : {1.0F, 2.0F, 3.0F, 4.0F}) ends.push_back(-exp(x + shift));
  CHECK(cells_in(graph.explain(ends)) == 1);
  CHECK(error(values_of(ends)[3], Tensor({2}, {-std::exp(5.0F), -std::exp(6.0F)})) < 1e-6);
  CHECK(profile_of(executor, "exp").buckets == 1);
}

TEST_CASE("a node that no round has computed does not count as recomputed") {
  Executor executor;
  Graph graph(executor);
  const Expr inner = exp(-graph.input({1, 2}));
  const Expr unread = log(inner);
  tanh(inner).value();
  CHECK(unread.value()[1] == doctest::Approx(-2));
  CHECK(executor.profile().recomputed_ops == 2);  // The negation and `inner`.
}

}  // namespace copse
