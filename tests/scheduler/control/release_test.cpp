#include <doctest/doctest.h>

#include "runtime/tape/recorder.h"
#include "tests/support/errors.h"
#include "tests/support/terms.h"

namespace copse {
namespace {

/// Small enough that a few dozen rounds outgrow it, and that a long run must stay flat to pass.
ExecutorOptions with_little_memory() { return {.memory_limit = 200'000}; }

/// Runs a recurrence whose state passes through the host, and returns its last. It reads `period`
/// times between releases, or with 0 never releases.
struct Walker {
  Tensor walk(Graph& graph, Index id, Index steps, Index period) const {
    Tensor state = random_tensor({16}, id);
    for (Index step = 1; step <= steps; ++step) {
      state = tanh(layer(dropout(graph.constant(state), 0.1F)) * 3).value();
      if (period > 0 && step % period == 0) graph.release();
    }
    return state;
  }

  ParameterSet parameters;
  Linear layer{parameters, "layer", 16, 16};
};

}  // namespace

TEST_CASE(
    "releasing keeps memory flat, and changes no value, however the samples are out of step") {
  const Walker walker;
  const auto run = [&](const ExecutorOptions& options, const std::vector<Index>& periods) {
    Executor executor(options);
    Graph graph(executor);
    std::vector<Tensor> states(periods.size());
    Index largest = 0;
    for_each_sample(graph, std::ssize(periods), [&](Index i) {
      states[i] = walker.walk(graph, i, 1200 - 100 * i, periods[i]);
      largest = std::max(largest, graph.size());
    });
    return std::tuple(states, largest, executor.profile().evaluations);
  };
  const auto [expected, unreleased, rounds] = run({}, {0, 0, 0, 0});
  CHECK_FAILS(run(with_little_memory(), {0, 0, 0, 0}), "memory_limit");
  for (const std::vector<Index>& periods : {std::vector<Index>{1, 1, 1, 1}, {1, 2, 3, 7}}) {
    const auto [states, largest, more_rounds] = run(with_little_memory(), periods);
    CHECK(same_bits(states, expected));
    CHECK(largest < unreleased / 10);
    CHECK(more_rounds <= rounds + (periods.back() == 1 ? 0 : rounds * 3 / 10));
  }
  // One that seldom or never releases holds the others up only for a while.
  const auto [states, largest, more_rounds] = run({}, {1, 0, 300, 1});
  CHECK(same_bits(states, expected));
  CHECK(more_rounds < rounds + 100);
}

TEST_CASE("a released handle throws, and those of other samples and of the caller hold") {
  const Walker walker;
  Executor executor(with_little_memory());
  Graph graph(executor);
  const Expr shared = exp(graph.parameter(Tensor({2}, {0, 0})));
  std::vector<Expr> results(4);
  for_each_sample(graph, 4, [&](Index i) {
    const Expr old = shared + i;
    CHECK(old.to_vector() == std::vector<float>(2, 1 + static_cast<float>(i)));
    if (i == 0) {
      results[i] = old;
      return;
    }
    graph.release();
    for (int look = 0; look < 3; ++look) {  // Its node's id is soon that of another.
      CHECK_FAILS(old + 1, "add: got a stale Expr");
      CHECK_FAILS(shared * old, "has released it");
      CHECK_FAILS(old.value(), "stale");
      CHECK(to_string(old) == "empty or stale Expr");
      walker.walk(graph, i, 150 * i, 1);
    }
    results[i] = shared * graph.input({static_cast<float>(i), 0});
  });
  CHECK(sum(results).to_vector() == std::vector<float>{7, 1});
  sum(sum(results)).backward();
  CHECK(shared.tape().back().grad() == Tensor({2}, {7, 1}));
}

TEST_CASE("outside a sample, releasing lets go of everything, and random numbers go on") {
  const Walker walker;
  Executor executor, twin;
  Graph graph(executor), unreleased(twin);
  const Expr x = graph.input({1});
  CHECK(same_bits(walker.walk(graph, 0, 20, 1), walker.walk(unreleased, 0, 20, 0)));
  CHECK(graph.size() == 0);
  CHECK_FAILS(x.shape(), "stale");
  const Traced<1> cell([](Expr y) {
    y.graph().release();
    return y;
  });
  CHECK_FAILS(cell(graph.input({1})), "its function must not release its graph");
}

TEST_CASE("loops with a window take flat memory too, whether released inside or after them") {
  Executor executor(with_little_memory());
  Graph graph(executor);
  const detail::Recorder& recorder = detail::Recorder::of(graph);
  std::uint32_t highest_id = 0;
  const auto count_to = [&](Index last, bool releases) {
    const auto add_one = [&](Index, Expr x) {
      highest_id = std::max(highest_id, recorder.context().iteration.index());
      if (!releases) return x + 1;
      const Tensor next = (x + 1).value();
      graph.release();
      return graph.constant(next);
    };
    return while_loop([=](Index i, Expr) { return i < last; }, add_one, graph.zeros({1}),
                      {.parallel_iterations = 2})
        .item<Index>();
  };
  for_each_sample(graph, 2, [&](Index i) {
    for (int turn = 0; turn < 500 && i == 0; ++turn) {
      REQUIRE(count_to(8, false) == 8);
      graph.release();
    }
    CHECK(count_to(3000, true) == 3000);
  });
  CHECK(highest_id < 500);
}

TEST_CASE("a sample's release covers its nested samples, and an error unwinds those that wait") {
  const Walker walker;
  Executor executor(with_little_memory());
  Graph graph(executor);
  for_each_sample(graph, 2, [&](Index i) {
    for (int step = 0; step < 300; ++step) {
      std::array<Expr, 2> parts;
      for_each_sample(graph, 2, [&](Index j) {
        walker.walk(graph, i, 1 + j, 1);
        parts.at(j) = graph.full({64}, step) + j;
      });
      REQUIRE(sum(parts[0] + parts[1]).item<Index>() == 64 * (2 * step + 1));
      graph.release();
      CHECK_FAILS(parts[1].value(), "stale");
    }
  });
  for (Index last = 20; last < 60; last += 3) {
    CHECK_FAILS(for_each_sample(graph, 3,
                                [&](Index i) {
                                  walker.walk(graph, i, i == 0 ? last : 1000, i == 0 ? 0 : 1);
                                  throw Error("gave up");
                                }),
                "gave up");
    graph.clear();
  }
}

TEST_CASE("long requests that release keep the queue's graph small, beside short ones") {
  const Walker walker;
  Executor executor(with_little_memory());
  RequestQueue queue(executor);
  std::vector<RequestQueue::Answer> answers;
  Index largest = 0;
  for (Index i = 0; i < 40; ++i) {
    answers.push_back(queue.submit([&, i](Graph& graph) {
      const Tensor state = walker.walk(graph, i, i % 10 == 0 ? 2000 : 2, i % 10 == 0 ? 2 : 0);
      largest = std::max(largest, graph.size());
      return std::vector{graph.constant(state) * 0 + i};
    }));
  }
  for (Index i = 0; i < 40; ++i) CHECK(answers[i].get()[0][0] == i);
  CHECK(largest < 3000);  // Each long one records over 10,000 ops.
}

TEST_CASE("samples that release find in a store what they have kept, on all threads too") {
  const TermNet net(600);
  Executor executor({.memory_limit = 400'000});
  Executor unlimited;
  const std::vector<Tensor> expected = net.states(unlimited);
  ValueStore store(executor, std::size_t{1} << 20U);
  const auto last = parallel_infer(executor, 30, [&](Graph& graph, Index i) {
    for (Index id = i % 3; id < 570 + i; id += 3) {
      net.fold(graph, store, id).value();
      graph.release();
    }
    return std::vector{net.fold(graph, store, 570 + i)};
  });
  for (Index i = 0; i < 30; ++i) CHECK(same_bits(last[i][0], expected[570 + i]));
}

}  // namespace copse
