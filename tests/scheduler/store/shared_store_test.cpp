#include <thread>

#include <doctest/doctest.h>

#include "tests/support/terms.h"

namespace copse {

TEST_CASE("threads and a queue share a store that is too small for them") {
  const TermNet net(60);
  Executor executor;
  const std::vector<Tensor> expected = net.states(executor);
  ValueStore store(executor, 4000);
  std::array<int, 3> wrong{};
  {
    std::vector<std::jthread> threads;
    for (int& own : wrong) {
      threads.emplace_back([&] {
        for (Index i = 0; i < 120; ++i) {
          Graph graph(executor);
          own +=
              same_bits(net.fold(graph, store, i * 7 % 60).value(), expected[i * 7 % 60]) ? 0 : 1;
        }
      });
    }
    RequestQueue queue(executor, {.max_batch = 8, .max_running = 2});
    std::vector<RequestQueue::Answer> answers;
    for (Index id = 0; id < 60; ++id) {
      answers.push_back(queue.submit([&, id](Graph& graph) {
        net.fold(graph, store, id / 2).value();
        graph.release();
        return std::vector{net.fold(graph, store, id)};
      }));
    }
    for (Index id = 0; id < 60; ++id) CHECK(same_bits(answers[id].get()[0], expected[id]));
  }
  CHECK(wrong == std::array{0, 0, 0});
  CHECK(store.stats().hits > 0);
  CHECK(store.stats().evictions > 0);
}

}  // namespace copse
