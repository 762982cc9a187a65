// Requests that read values, and so take several rounds.

#include <atomic>
#include <latch>
#include <thread>

#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

using Answer = RequestQueue::Answer;

/// Takes a round per step, for as long as `goes_on(step)`.
RequestQueue::Sample stepping(const Linear& layer, Index seed, std::function<bool(Index)> goes_on) {
  return [&layer, seed, goes_on = std::move(goes_on)](Graph& graph) {
    Expr h = graph.constant(random_tensor({8}, seed));
    for (Index step = 0; goes_on(step); ++step) {
      const Expr next = tanh(layer(h));
      h = sum(next).item() > 0 ? next : -2 * next;
    }
    return std::vector{h};
  };
}

RequestQueue::Sample steps(const Linear& layer, Index count) {
  return stepping(layer, count, [count](Index step) { return step < count; });
}

std::vector<Tensor> run_alone(const RequestQueue::Sample& sample) {
  Executor executor({.threads = 1});
  Graph graph(executor);
  return graph.infer(sample(graph));
}

struct Service {
  explicit Service(const QueueOptions& options = {}) : queue(executor, options) {}

  /// Submits a request that goes on until `released`, and waits for it to be under way.
  Answer start_long(const RequestOptions& options = {}) {
    const auto started = std::make_shared<std::latch>(1);
    Answer answer = queue.submit(stepping(layer, 0,
                                          [this, started](Index step) {
                                            if (step == 2) started->count_down();
                                            return step < 2 || !released;
                                          }),
                                 options);
    started->wait();
    return answer;
  }

  ParameterSet parameters;
  Linear layer{parameters, "layer", 8, 8};
  std::atomic<bool> released = false;
  Executor executor{{.threads = 1}};
  RequestQueue queue;
};

}  // namespace

TEST_CASE("requests that read values share rounds, with the bits they have alone") {
  Service service({.max_batch = 16, .max_wait = std::chrono::hours(1)});
  std::vector<Answer> answers;
  for (Index count = 0; count < 16; ++count) {
    answers.push_back(service.queue.submit(steps(service.layer, count)));
  }
  for (Index count = 0; count < 16; ++count) {
    CHECK(same_bits(answers[count].get(), run_alone(steps(service.layer, count))));
  }
  CHECK(service.executor.profile().matmul_kernels == 15);
  CHECK(service.queue.stats().queue_latency.count == 16);
  CHECK(service.queue.stats().compute_latency.count == 16);
}

TEST_CASE("short requests come and go while long ones are under way") {
  Service service({.max_batch = 4, .max_wait = std::chrono::microseconds(0)});
  std::vector<Answer> long_ones;
  for (int i = 0; i < 3; ++i) long_ones.push_back(service.start_long());
  for (Index i = 0; i < 100; ++i) {
    const auto sample = steps(service.layer, i % 4);
    CHECK(same_bits(service.queue.submit(sample).get(), run_alone(sample)));
  }
  CHECK(service.queue.stats().pending == 3);
  service.released = true;
  for (Answer& answer : long_ones) CHECK(answer.get().size() == 1);
}

TEST_CASE("long requests do not keep the memory of all that pass them") {
  constexpr Index kSize = 1 << 18;
  Service service({.max_batch = 3});
  std::vector<Answer> long_ones;
  for (int i = 0; i < 4; ++i) long_ones.push_back(service.start_long());  // Both threads have some.
  const auto large = [](Graph& graph) { return std::vector{graph.full({kSize}, 1)}; };
  for (int i = 0; i < 200; ++i) service.queue.submit(large).get();
  service.released = true;
  CHECK(service.executor.profile().peak_bytes < 40 * kSize * Index{sizeof(float)});
}

TEST_CASE("a request under way is unwound by its token or by shutdown, and fails alone") {
  Service service;
  std::stop_source stop;
  Answer stopped = service.start_long({.stop = stop.get_token()});
  Answer other = service.start_long();
  stop.request_stop();
  CHECK_THROWS_AS(stopped.get(), RequestError);

  const auto bad_index = [](Graph& graph) {
    const Expr x = graph.input({1});
    index_select(x, 0, graph.indices({(x + 1).item<Index>()})).value();
    return std::vector{x};
  };
  CHECK_FAILS(service.queue.submit(bad_index).get(),
              "index 2 is outside an axis of extent 1 in sample 2");
  CHECK(service.queue.stats().failures.running == 1);
  CHECK(service.queue.stats().pending == 1);

  service.queue.shutdown(RequestQueue::Shutdown::cancel);
  CHECK_THROWS_AS(other.get(), RequestError);
}

TEST_CASE("a request that keeps failing costs its neighbour no work") {
  Service service({.max_batch = 2, .max_wait = std::chrono::hours(1)});
  Answer healthy = service.queue.submit(steps(service.layer, 30));
  Answer failing = service.queue.submit([](Graph& graph) {
    for (int round = 0; round < 20; ++round) {
      CHECK_THROWS_AS(index_select(graph.input({1}), 0, graph.indices({5})).value(), Error);
    }
    return std::vector<Expr>();
  });
  CHECK(same_bits(healthy.get(), run_alone(steps(service.layer, 30))));
  failing.get();
  CHECK(service.executor.profile().matmul_kernels == 30);
}

TEST_CASE("a request keeps the weights that it started with") {
  Service service;
  const auto sample = steps(service.layer, 300);
  const std::vector<Tensor> before = run_alone(sample);
  std::latch started(1);
  Answer answer = service.queue.submit([&](Graph& graph) {
    started.count_down();
    return sample(graph);
  });
  started.wait();
  service.queue.between_batches([&] { service.layer.bias.assign(random_tensor({8}, 5)); });
  CHECK(same_bits(answer.get(), before));
  CHECK(same_bits(service.queue.submit(sample).get(), run_alone(sample)));
  CHECK(!same_bits(run_alone(sample), before));
}

TEST_CASE("with parallel recording, the running batches record at the same time") {
  constexpr int kRunning = 3;
  Service service({.max_batch = 1, .max_running = kRunning, .parallel_recording = true});
  std::latch all_recording(kRunning);
  std::vector<Answer> answers(kRunning);
  for (Answer& answer : answers) {
    answer = service.queue.submit([&](Graph& graph) {
      all_recording.arrive_and_wait();
      return steps(service.layer, 2)(graph);
    });
  }
  for (Answer& answer : answers) CHECK(same_bits(answer.get(), run_alone(steps(service.layer, 2))));
}

TEST_CASE("requests of many lengths from many threads are all answered rightly") {
  QueueOptions options{.max_batch = 5, .max_running = 2};
  SUBCASE("recorded in turn") {}
  SUBCASE("recorded in parallel") { options.parallel_recording = true; }
  Service service(options);
  std::vector<std::vector<Tensor>> expected;
  for (Index count = 0; count < 13; ++count) {
    expected.push_back(run_alone(steps(service.layer, count)));
  }
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> clients;
    for (Index client = 0; client < 8; ++client) {
      clients.emplace_back([&, client] {
        for (Index i = 0; i < 60; ++i) {
          const Index count = (client + 5 * i) % 13;
          if (i % 20 == 0) service.queue.between_batches([] {});
          if (same_bits(service.queue.submit(steps(service.layer, count)).get(), expected[count])) {
            ++right;
          }
        }
      });
    }
  }
  CHECK(right == 8 * 60);
}

}  // namespace copse
