#include <atomic>
#include <stdexcept>
#include <thread>

#include <doctest/doctest.h>

#include "tests/support/forest.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kClients = 8;
constexpr Index kRequestsEach = 400;

/// Eight clients with every kind of request, while the weights alternate between two versions.
class Stress {
 public:
  explicit Stress(const QueueOptions& options) : queue(executor_, options) {
    for (const TensorMap& weights : versions_) {
      model_.parameters.load(weights);
      Graph graph(executor_);
      expected_.push_back(graph.infer(model_.roots(graph, forest_)));
    }
  }

  void client(unsigned seed) {
    std::mt19937 random(seed);
    std::vector<std::pair<std::size_t, RequestQueue::Answer>> open;
    for (Index i = 0; i < kRequestsEach; ++i) {
      const std::size_t tree = random() % forest_.size();
      const unsigned kind = random() % 16;
      std::stop_source stop;
      RequestOptions options{.priority = static_cast<int>(random() % 3), .stop = stop.get_token()};
      if (kind == 0) options.deadline = RequestOptions::Clock::now() + 200us;
      const auto sample = [this, tree, kind](Graph& graph) {
        const Expr root = model_.logits(graph, forest_[tree]).back();
        if (kind == 1) throw std::range_error("recording");
        return std::vector{kind == 2 ? root / 0 : root};
      };
      if (random() % 2 == 0) {
        open.emplace_back(tree, queue.submit(sample, options));
      } else {
        const auto callback = [this, tree](RequestQueue::Answer answer) { tally(tree, answer); };
        queue.submit(sample, callback, options);
      }
      if (kind == 3) stop.request_stop();
      if (open.size() < 4 && i + 1 < kRequestsEach) continue;
      for (auto& [index, answer] : open) tally(index, answer);
      open.clear();
    }
  }

  void swap_weights(std::size_t version) {
    queue.between_batches([&] { model_.parameters.load(versions_[version % 2]); });
  }

  std::atomic<Index> right = 0, wrong = 0, recording = 0, running = 0;
  std::array<std::atomic<Index>, 3> refused{};

 private:
  void tally(std::size_t tree, RequestQueue::Answer& answer) {
    try {
      const Tensor root = answer.get().at(0);
      ++(same_bits(root, expected_[0][tree]) || same_bits(root, expected_[1][tree]) ? right
                                                                                    : wrong);
    } catch (const RequestError& error) {
      ++refused.at(static_cast<std::size_t>(error.reason()));
    } catch (const Error&) {
      ++running;
    } catch (const std::range_error&) {
      ++recording;
    }
  }

  TestModel model_{8};
  std::array<TensorMap, 2> versions_{model_.parameters.state(), TestModel(8, 1).parameters.state()};
  std::vector<TestTree> forest_ = random_forest(30, 40);
  std::vector<std::vector<Tensor>> expected_;
  Executor executor_{{.threads = 2, .check_finite = true}};

 public:
  RequestQueue queue;  // Last, so that it ends first.
};

}  // namespace

TEST_CASE("under stress, every request is answered once, from one version of the weights") {
  for (const QueueOptions& options :
       {QueueOptions{.max_batch = 16, .max_queued = 24},
        QueueOptions{.max_batch = 5, .max_wait = 100us, .max_running = 3},
        QueueOptions{.max_batch = 5, .max_running = 3, .parallel_recording = true}}) {
    Stress stress(options);
    {
      const std::jthread swapper([&](const std::stop_token& stop) {
        for (std::size_t version = 0; !stop.stop_requested(); ++version) {
          stress.swap_weights(version);
          std::this_thread::sleep_for(2ms);
        }
      });
      std::vector<std::jthread> clients;
      for (unsigned i = 0; i < kClients; ++i) clients.emplace_back(&Stress::client, &stress, i);
    }
    stress.queue.shutdown();

    const QueueStats stats = stress.queue.stats();
    CHECK(stats.requests == kClients * kRequestsEach);
    CHECK(stats.pending == 0);
    CHECK(stress.wrong == 0);
    CHECK(stress.right > 0);
    CHECK(stress.right == stats.succeeded);
    CHECK(stress.refused[0] == stats.failures.rejected);
    CHECK(stress.refused[1] == stats.failures.expired);
    CHECK(stress.refused[2] == stats.failures.cancelled);
    CHECK(stress.recording == stats.failures.recording);
    CHECK(stress.running == stats.failures.running);
    CHECK(stats.compute_latency.count == stats.succeeded + stats.failures.running);
    CHECK(std::ssize(stats.batch_sizes) <= options.max_batch + 1);
  }
}

}  // namespace copse
