#include <thread>

#include <doctest/doctest.h>

#include "tests/support/forest.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("threads with their own graphs share weights, a traced cell and an executor") {
  constexpr unsigned kThreads = 6;
  const auto predict = [](Executor& executor, const TestModel& model, const Traced<1>& cell,
                          unsigned seed) {
    std::vector<Tensor> results;
    for (const std::size_t trees : {20, 1, 7}) {
      Graph graph(executor);
      results.push_back(cell(cat(model.roots(graph, random_forest(trees, 100, seed)))).value());
    }
    return results;
  };
  for (const int threads : {1, 3}) {
    const TestModel model(96);  // New, so that the threads race to pack its weights.
    const Traced<1> cell([](Expr x) { return softmax(x); });
    Executor shared({.threads = threads});
    std::vector<std::vector<Tensor>> results(kThreads);
    std::vector<std::jthread> clients;
    for (unsigned i = 0; i < kThreads; ++i) {
      clients.emplace_back([&, i] {
        Executor own({.threads = 2});
        results[i] = predict(i % 3 == 0 ? own : shared, model, cell, i);
      });
    }
    clients.clear();
    Executor serial({.threads = 1});
    for (unsigned i = 0; i < kThreads; ++i) {
      CHECK(same_bits(results[i], predict(serial, model, cell, i)));
    }
  }
}

}  // namespace copse
