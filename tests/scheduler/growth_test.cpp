// What an executor holds after a graph is all that the graph needed at its peak. The benchmark's
// section `growth` times the same programs.

#include <doctest/doctest.h>

#include "bench/growth_axes.h"
#include "bench/heap.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("ten times the size takes under twenty times the memory, along every axis") {
  using bench::Ending;
  for (const bench::GrowthAxis& axis : bench::growth_axes()) {
    for (const Ending ending : {Ending::evaluate, Ending::infer, Ending::backward}) {
      const auto bytes = [&](Index size) {
        Executor executor({.threads = 1});
        const auto before = bench::heap_use().bytes;
        axis.run(executor, ending, size);
        return bench::heap_use().bytes - before;
      };
      INFO(axis.name, ", ending ", static_cast<int>(ending));
      CHECK(bytes(axis.size / 10) < 20 * bytes(axis.size / 100));  // Arrays double as they grow.
    }
  }
}

TEST_CASE("inference reuses the memory of values that grow with each step") {
  const Parameter weight("weight", random_tensor({16, 16}, 0));
  for (const bool has_products : {false, true}) {
    Executor executor({.threads = 1});
    Graph graph(executor);
    Expr all = graph.zeros({16});
    for (int step = 1; step < 1000; ++step) {
      const Expr head = slice(all, 0, 0, 16);
      all = tanh(cat(all, has_products ? linear(head, weight) : head));
    }
    const Index bytes = graph.infer({&all, 1}).front().size() * Index{sizeof(float)};
    CHECK(executor.profile().peak_bytes < 15 * bytes);
  }
}

}  // namespace copse
