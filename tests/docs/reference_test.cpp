// The reference pages, and those on the internals.

#include "tests/docs/example.h"

namespace docs::reference {

#include "adding-an-op/compose_it_1.cpp"
#include "compatibility/programs_keep_working_1.cpp"

TEST_CASE_FIXTURE(Example, "operations") {
  copse::Executor executor;
  copse::Graph graph(executor);
  const Expr queries = graph.full({2, 64}, 1), keys = graph.full({3, 64}, 1), values = keys;
  const Expr hidden = graph.zeros({2, 3}, copse::DType::boolean), target = graph.full({2, 64}, 2);
  const copse::Tensor a({3}, {1, 2, 3}), b({3}, {-1, 0, 0.5});
#include "operations/gradients_1.cpp"
#include "operations/operations_1.cpp"
  CHECK(finish().empty());
  CHECK(loss.item() == doctest::Approx(4));
  CHECK(mish(graph.input({1})).item() == doctest::Approx(0.865098));
}

TEST_CASE_FIXTURE(Example, "a query plan as a tree") {
  std::ofstream("plans.json")
      << R"([{"Plan": {"Node Type": "Sort", "Plans": [{"Relation Name": "films"}]}}])";
#include "file-formats/json_lines_1.cpp"
  finish();
  CHECK(plans.at(0)[0].word == "films");
  CHECK(plans.at(0)[1].label == "Sort");
}

TEST_CASE("the two trees of the architecture") {
  using copse::cat, copse::split, copse::sum;
  copse::Executor executor;
  copse::Graph graph(executor);
  const copse::Parameter words("E", copse::Tensor(copse::Shape{4, 2}));
  const copse::Parameter cell("W", copse::Tensor(copse::Shape{4, 4}));
  const copse::Parameter classes("V", copse::Tensor(copse::Shape{3, 2}));
#include "architecture/two_trees_through_the_passes_1.cpp"
  CHECK(graph.size() == 27);
  CHECK(loss.item() == doctest::Approx(2 * std::log(3)));
}

}  // namespace docs::reference
