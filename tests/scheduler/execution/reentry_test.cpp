// Users' code that uses oneTBB, or the executor itself, in the middle of a step.

#include <atomic>
#include <thread>

#include <doctest/doctest.h>
#include <tbb/parallel_for.h>

#include "tests/support/numbers.h"

namespace copse {
namespace {

/// Counts the times that a thread enters such a scope while it is in another.
class Visit {
 public:
  explicit Visit(std::atomic<int>& reentries) { reentries += depth()++ > 0 ? 1 : 0; }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() { --depth(); }

 private:
  static int& depth() {
    thread_local int count = 0;
    return count;
  }
};

/// The thread that calls this soon has nothing left to do but wait for the others.
void wait_in_parallel_loop() {
  tbb::parallel_for(0, 4,
                    [](int i) { std::this_thread::sleep_for(std::chrono::microseconds(100 * i)); });
}

/// Runs many steps of a custom op that calls `inside`, and returns how many results are wrong.
int wrong_results(Executor& executor, const std::function<void()>& inside) {
  const CustomOp twice({.name = "twice",
                        .result = [](auto inputs) { return inputs[0]; },
                        .forward =
                            [&](const ForwardBatch& batch) {
                              inside();
                              for (Index call = 0; call < batch.size(); ++call) {
                                batch.result(call)[0] = 2 * batch.input(call, 0)[0];
                              }
                            }});
  Graph graph(executor);
  std::vector<Expr> results;
  for (int i = 0; i < 512; ++i) results.push_back(twice(graph.full({4096 + i % 64}, i)));
  int wrong = 0, i = 0;
  for (const Tensor& result : graph.infer(results)) {
    wrong += result[0] == static_cast<float>(2 * i++) ? 0 : 1;
  }
  return wrong;
}

}  // namespace

TEST_CASE("a thread that waits in a custom op or in on_step takes no other step") {
  std::atomic<int> reentries = 0;
  const auto wait = [&] {
    const Visit visit(reentries);
    wait_in_parallel_loop();
  };
  Executor executor({.threads = 8, .on_step = [&](const StepEvent&) { wait(); }});
  for (int run = 0; run < 5; ++run) CHECK(wrong_results(executor, wait) == 0);
  CHECK(reentries == 0);
}

TEST_CASE("a thread that waits in a sample or in its kernels takes no other group") {
  std::atomic<int> reentries = 0;
  const auto wait = [&] {
    const Visit visit(reentries);
    wait_in_parallel_loop();
  };
  Executor executor({.threads = 16, .on_step = [&](const StepEvent&) { wait(); }});
  const auto loss = [&](Graph& graph, Index i) {
    wait();
    return graph.full({}, i) * 2;
  };
  for (int run = 0; run < 10; ++run) {
    CHECK(parallel_backward(executor, 32, loss, {.samples_per_group = 1}) == 31 * 32);
  }
  CHECK(reentries == 0);
}

TEST_CASE("a custom op may evaluate a graph on the executor that runs it") {
  std::atomic<int> reentries = 0, wrong = 0;
  const Parameter weight("w", Tensor({512, 512}));
  Executor executor({.threads = 8});
  const auto evaluate = [&] {
    const Visit visit(reentries);
    Graph graph(executor);
    wrong += sum(linear(graph.full({32, 512}, 1) + graph.input({1}), weight)).item() == 0 ? 0 : 1;
    wrong += sum(exp(graph.zeros({64, 4096})) + exp(graph.zeros({1, 4096}))).item() > 0 ? 0 : 1;
  };
  CHECK(wrong_results(executor, evaluate) == 0);
  CHECK(wrong == 0);
  CHECK(reentries == 0);
}

}  // namespace copse
