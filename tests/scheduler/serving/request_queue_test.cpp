#include <latch>
#include <stdexcept>
#include <thread>

#include "tests/support/errors.h"
#include "tests/support/forest.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

using namespace std::chrono_literals;
using Answer = RequestQueue::Answer;
using Reason = RequestError::Reason;
using Clock = RequestOptions::Clock;

/// Long enough that no batch runs merely because it has waited.
constexpr auto kForever = 1h;

RequestQueue::Sample log_of(float value) {
  return [value](Graph& graph) { return std::vector{log(graph.input({value}))}; };
}

bool is_ready(const Answer& answer) { return answer.wait_for(0s) == std::future_status::ready; }

std::optional<Reason> refusal(Answer answer) {
  try {
    answer.get();
  } catch (const RequestError& error) {
    return error.reason();
  }
  return std::nullopt;
}

/// A queue whose first batch is running, and stays so until `release`.
struct BusyQueue {
  explicit BusyQueue(const QueueOptions& options) : queue(executor, options) { started.wait(); }

  void release() { released.count_down(); }

  std::latch started{1}, released{1};
  std::once_flag once;
  Executor executor{{.on_step = [this](const StepEvent& /*event*/) {
    std::call_once(once, [&] { started.count_down(); });
    released.wait();
  }}};
  RequestQueue queue;
  Answer first = queue.submit(log_of(1));
};

}  // namespace

TEST_CASE("requests of different shapes share batches, with the bits they have alone") {
  const TestModel model(24);
  const auto forest = random_forest(20, 100);
  Executor executor;
  RequestQueue queue(executor, {.max_batch = 10, .max_wait = kForever});
  std::vector<Answer> answers;
  for (const TestTree& tree : forest) {
    answers.push_back(queue.submit([&](Graph& graph) { return model.logits(graph, tree); }));
  }
  Executor alone({.policy = Policy::none});
  for (std::size_t i = 0; i < forest.size(); ++i) {
    Graph graph(alone);
    CHECK(same_bits(answers[i].get(), graph.infer(model.logits(graph, forest[i]))));
  }
  CHECK(executor.profile().evaluations == 2);
  CHECK(queue.stats().batch_sizes == std::vector<Index>{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2});
}

TEST_CASE("a request's random numbers do not depend on its batch") {
  const auto masks = [](Index max_batch) {
    Executor executor;
    RequestQueue queue(executor, {.max_batch = max_batch, .max_wait = kForever});
    const auto sample = [](Graph& graph) { return std::vector{dropout(graph.full({64}, 1), 0.5)}; };
    Answer first = queue.submit(sample);
    Answer second = queue.submit(sample);
    return std::pair(first.get(), second.get());
  };
  CHECK(masks(1) == masks(2));
  CHECK(masks(2).first != masks(2).second);
}

TEST_CASE("a lone request runs once it has waited, or at once if its deadline is near") {
  Executor executor;
  RequestQueue patient(executor, {.max_wait = 20ms});
  const auto start = Clock::now();
  CHECK(patient.submit(log_of(1)).get()[0].item() == 0);
  CHECK(Clock::now() - start >= 20ms);

  RequestQueue endless(executor, {.max_wait = kForever});
  CHECK(endless.submit(log_of(1), {.deadline = start + kForever}).get()[0].item() == 0);
}

TEST_CASE("the next batch is recorded while one runs") {
  BusyQueue busy({});
  std::latch recorded(3);
  std::vector<Answer> answers;
  while (answers.size() < 3) {
    answers.push_back(busy.queue.submit([&](Graph& graph) {
      recorded.count_down();
      return log_of(1)(graph);
    }));
  }
  recorded.wait();
  CHECK_FALSE(is_ready(busy.first));
  busy.release();
  busy.queue.shutdown();
  CHECK(busy.queue.stats().batch_sizes == std::vector<Index>{0, 1, 0, 1});
}

TEST_CASE("a request that throws, while recording or running, fails alone") {
  Executor executor({.check_finite = true});
  Graph foreign(executor);
  const Expr stranger = foreign.input({1});
  RequestQueue queue(executor, {.max_batch = 8, .max_wait = kForever});
  Answer before = queue.submit(log_of(1));
  Answer own = queue.submit([](Graph&) -> std::vector<Expr> { throw std::range_error("own"); });
  Answer shapes = queue.submit([](Graph& g) { return std::vector{g.zeros({2}) + g.zeros({3})}; });
  Answer wrong = queue.submit([&](Graph&) { return std::vector{stranger}; });
  Answer clears = queue.submit([](Graph& graph) {
    graph.clear();
    return std::vector<Expr>();
  });
  Answer nan = queue.submit(log_of(-1));
  Answer nothing = queue.submit([](Graph&) { return std::vector<Expr>(); });
  Answer after = queue.submit(log_of(2));

  CHECK(before.get()[0].item() == 0);
  CHECK_THROWS_AS(own.get(), std::range_error);
  CHECK_FAILS(shapes.get(), "add: shapes [2] and [3]");
  CHECK_FAILS(wrong.get(), "from another graph");
  CHECK_FAILS(clears.get(), "does not own its graph");
  CHECK_FAILS(nan.get(), "log: its result holds NaN in sample 5");
  CHECK(nothing.get().empty());
  CHECK(after.get()[0].item() == doctest::Approx(std::log(2)));
  CHECK(queue.stats().failures.recording == 4);
  CHECK(queue.stats().failures.running == 1);
  CHECK(queue.stats().succeeded == 3);
}

TEST_CASE("a batch beyond the memory limit runs its requests apart") {
  Executor executor({.memory_limit = 100'000});
  RequestQueue queue(executor, {.max_batch = 3, .max_wait = kForever});
  const auto full = [](Index size, float value) {
    return [=](Graph& graph) { return std::vector{graph.full({size}, value)}; };
  };
  Answer first = queue.submit(full(20'000, 1));
  Answer huge = queue.submit(full(30'000, 1));
  Answer second = queue.submit(full(20'000, 2));
  CHECK(first.get()[0][0] == 1);
  CHECK_FAILS(huge.get(), "the limit is 100000");
  CHECK(second.get()[0][0] == 2);
}

TEST_CASE("waiting requests go by priority, and are rejected, expired or cancelled at once") {
  Executor executor;
  RequestQueue queue(executor, {.max_queued = 4});
  std::vector<int> order;
  const auto submit = [&](int id, const RequestOptions& options) {
    return queue.submit(
        [&order, id](Graph& graph) {
          order.push_back(id);
          return log_of(1)(graph);
        },
        options);
  };
  queue.between_batches([&] {
    std::stop_source stop;
    submit(1, {.priority = -1});
    submit(2, {});
    submit(3, {});
    Answer cancelled = submit(4, {.stop = stop.get_token()});
    CHECK_FAILS(submit(5, {}).get(), "the queue is full, with 4 requests waiting");
    CHECK_FALSE(is_ready(cancelled));
    stop.request_stop();
    CHECK(refusal(std::move(cancelled)) == Reason::cancelled);
    CHECK(refusal(submit(6, {.stop = stop.get_token()})) == Reason::cancelled);
    CHECK(refusal(submit(7, {.deadline = Clock::now()})) == Reason::expired);

    const auto deadline = Clock::now() + 5ms;
    Answer expired = submit(8, {.deadline = deadline});
    std::this_thread::sleep_until(deadline);
    submit(9, {.priority = 1});  // It takes the place of the expired one.
    CHECK(refusal(std::move(expired)) == Reason::expired);
  });
  queue.shutdown();
  CHECK(order == std::vector{9, 2, 3, 1});
  const QueueStats::Failures failures = queue.stats().failures;
  CHECK(std::array{failures.rejected, failures.expired, failures.cancelled} ==
        std::array<Index, 3>{1, 2, 2});
}

TEST_CASE("behind a long batch, deadlines and cancellations are answered without waiting for it") {
  for (const Index max_batch : {1, 64}) {
    BusyQueue busy({.max_batch = max_batch});
    std::stop_source stop;
    std::latch recorded(1);
    const auto sample = [&](Graph& graph) {
      recorded.count_down();
      return log_of(1)(graph);
    };
    Answer cancelled = busy.queue.submit(sample, {.stop = stop.get_token()});
    recorded.wait();
    CHECK(refusal(busy.queue.submit(log_of(1), {.deadline = Clock::now() + 20ms})) ==
          Reason::expired);
    stop.request_stop();
    CHECK(refusal(std::move(cancelled)) == Reason::cancelled);
    busy.release();
    CHECK(busy.first.get()[0].item() == 0);
  }
}

TEST_CASE("shutdown drains or cancels, and then rejects") {
  for (const auto mode : {RequestQueue::Shutdown::drain, RequestQueue::Shutdown::cancel}) {
    Executor executor;
    RequestQueue queue(executor, {.max_wait = kForever});
    std::vector<Answer> answers;
    while (answers.size() < 20) answers.push_back(queue.submit(log_of(1)));
    queue.shutdown(mode);
    for (Answer& answer : answers) {
      REQUIRE(is_ready(answer));
      const auto reason = refusal(std::move(answer));
      if (mode == RequestQueue::Shutdown::cancel) {
        CHECK(reason == Reason::cancelled);
      } else {
        CHECK(reason != Reason::cancelled);
      }
    }
    CHECK_FAILS(queue.submit(log_of(1)).get(), "the queue has been shut down");
    CHECK(queue.stats().pending == 0);
  }
  Executor executor;
  Answer outlasting = RequestQueue(executor, {.max_wait = kForever}).submit(log_of(1));
  CHECK(outlasting.get()[0].item() == 0);
}

TEST_CASE("a callback may submit and may throw, but cannot wait for its queue") {
  std::string warning;
  const auto sink = [&](LogLevel /*level*/, std::string_view line) { warning = line; };
  Executor executor({.log = {sink, LogLevel::warning}});
  RequestQueue queue(executor);
  std::promise<Answer> chained;
  queue.submit(log_of(1), [&](Answer answer) {
    chained.set_value(queue.submit(log_of(answer.get()[0].item() + 1)));
    queue.shutdown();
  });
  CHECK(chained.get_future().get().get()[0].item() == 0);
  CHECK_FAILS(queue.between_batches([&] { queue.between_batches([] {}); }), "would never end");
  CHECK(queue.submit(log_of(1)).get()[0].item() == 0);
  queue.shutdown();
  CHECK(warning.starts_with("a request's callback threw: shutdown:"));
}

TEST_CASE("bad options and empty functions are refused") {
  Executor executor;
  CHECK_FAILS(RequestQueue(executor, {.max_batch = 0}), "max_batch is 0");
  CHECK_FAILS(RequestQueue(executor, {.max_wait = -1us}), "max_wait, in microseconds, is -1");
  CHECK_FAILS(RequestQueue(executor, {.max_queued = 0}), "max_queued is 0");
  CHECK_FAILS(RequestQueue(executor, {.max_running = 0}), "max_running is 0");
  CHECK_FAILS(RequestQueue(executor).submit(nullptr), "function is empty");
  CHECK_FAILS(RequestQueue(executor).submit(log_of(1), RequestQueue::Callback()),
              "callback is empty");
}

TEST_CASE("a request expires on time while weights are being replaced") {
  Executor executor;
  RequestQueue queue(executor);
  Answer patient;
  queue.between_batches([&] {
    Answer later = queue.submit(log_of(1), {.deadline = Clock::now() + 20ms});
    patient = queue.submit(log_of(1), {.deadline = Clock::now() + kForever});
    CHECK(refusal(queue.submit(log_of(1), {.deadline = Clock::now() + 10ms})) == Reason::expired);
    CHECK(refusal(std::move(later)) == Reason::expired);
    CHECK(!is_ready(patient));
  });
  CHECK(patient.get()[0].item() == 0);
}

TEST_CASE("a request expires on time while another's function is slow") {
  Executor executor;
  RequestQueue queue(executor);
  std::latch started(1), released(1);
  Answer slow = queue.submit([&](Graph& graph) {
    started.count_down();
    released.wait();
    return log_of(1)(graph);
  });
  started.wait();
  for (int i = 0; i < 3; ++i) {
    CHECK(refusal(queue.submit(log_of(1), {.deadline = Clock::now() + 10ms})) == Reason::expired);
  }
  released.count_down();
  CHECK(slow.get()[0].item() == 0);
}

}  // namespace copse
