#include <numeric>

#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("groups have their own rates, one factor and one clipping norm") {
  ParameterSet parameters;
  const Parameter body = parameters.add("body.weight", {1}, init::constant(0));
  const Parameter head = parameters.add("head.weight", {1}, init::constant(0));
  Executor executor;
  Optimizer optimizer(executor, parameters, Sgd{1}, {.clip_norm = 5});
  optimizer.set_group_rate(parameters.group("head."), 10);
  const auto step = [&] {
    for (Parameter each : parameters) each.assign(Tensor(Shape{1}));
    Graph graph(executor);
    (-6 * graph.parameter(body) - 8 * graph.parameter(head)).backward();
    optimizer.step();
    return Tensor({2}, {body.value().item(), head.value().item()});
  };
  CHECK(error(step(), Tensor({2}, {3, 40})) < 1e-6);
  optimizer.set_rate_factor(0.5);
  CHECK(error(step(), Tensor({2}, {1.5, 20})) < 1e-6);
  optimizer.set_learning_rate(2);
  CHECK(error(step(), Tensor({2}, {3, 20})) < 1e-6);

  ParameterSet others;
  others.add("other", {1}, init::constant(0));
  CHECK_FAILS(optimizer.set_group_rate(others, 1), "other");
  CHECK_FAILS(optimizer.set_rate_factor(-1), "-1");
  CHECK_FAILS(parameters.group("tail."), "tail.");
}

TEST_CASE("schedules start, turn and end where they say") {
  using namespace training;
  CHECK(warm_up(0, 4) == 0.25);
  CHECK(warm_up(3, 4) == 1);
  CHECK(warm_up(100, 4) == 1);
  CHECK(step_decay(9, 10) == 1);
  CHECK(step_decay(25, 10, 0.5) == 0.25);
  CHECK(cosine_decay(0, 10) == 1);
  CHECK(cosine_decay(5, 10, 0.2) == doctest::Approx(0.6));
  CHECK(cosine_decay(50, 10, 0.2) == doctest::Approx(0.2));
  CHECK_FAILS(step_decay(1, 0), "step_decay");
  CHECK_FAILS(cosine_decay(-1, 10), "cosine_decay");
}

TEST_CASE("a shuffled order has each number once, and depends on the seed and the epoch") {
  const std::vector<Index> order = training::shuffled_order(50, 1, 2);
  std::vector<Index> numbers(50);
  std::iota(numbers.begin(), numbers.end(), 0);
  CHECK(std::ranges::is_permutation(order, numbers));
  CHECK(order == training::shuffled_order(50, 1, 2));
  CHECK(order != training::shuffled_order(50, 2, 2));
  CHECK(order != training::shuffled_order(50, 1, 3));
  CHECK(training::shuffled_order(0, 1, 2).empty());
}

TEST_CASE("batches cover the items, and the last has the remainder") {
  const std::vector<int> items{1, 2, 3, 4, 5}, none;
  std::vector<std::vector<int>> found;
  for (const auto batch : training::batches(items, 2)) {
    found.emplace_back(batch.begin(), batch.end());
  }
  CHECK(found == std::vector<std::vector<int>>{{1, 2}, {3, 4}, {5}});
  CHECK(training::batches(none, 2).empty());
  CHECK_FAILS(training::batches(items, 0), "the size must be at least 1, but is 0");
}

}  // namespace copse
