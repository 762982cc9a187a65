#include "samples/serve_trees/experiments.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <random>
#include <thread>

#include "samples/common/stopwatch.h"

namespace serve_trees {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using copse::RequestQueue;
using samples::Stopwatch;

/// When a request was answered. It holds an exception if it failed.
using Completion = std::future<Clock::time_point>;

/// Runs the client threads. Each calls `send(request)`, which returns the request's `Completion`.
template <class Send>
Outcome offer(const Load& load, const Send& send) {
  const Clock::time_point start = Clock::now();
  std::vector<Clock::time_point> due(load.requests);
  std::vector<Completion> completions(load.requests);
  std::vector<std::future<void>> clients;
  clients.reserve(load.clients);
  for (std::size_t id = 0; id < load.clients; ++id) {
    clients.push_back(std::async(std::launch::async, [&, id] {
      std::mt19937_64 random(id);
      std::exponential_distribution gap(load.per_second / static_cast<double>(load.clients));
      Clock::time_point next = start;
      for (std::size_t request = id; request < load.requests; request += load.clients) {
        next += std::chrono::duration_cast<Clock::duration>(Seconds(gap(random)));
        std::this_thread::sleep_until(due[request] = next);
        completions[request] = send(request);
      }
    }));
  }
  for (auto& client : clients) client.get();

  std::vector<double> latencies;
  Clock::time_point end = start;
  for (std::size_t request = 0; request < load.requests; ++request) {
    try {
      const Clock::time_point answered = completions[request].get();
      latencies.push_back(Seconds(answered - due[request]).count());
      end = std::max(end, answered);
    } catch (const copse::RequestError&) {  // A request without a latency counts as rejected.
    }
  }
  return {static_cast<double>(latencies.size()) / Seconds(end - start).count(),
          quantile(latencies, 0.5), quantile(latencies, 0.99), load.requests - latencies.size()};
}

}  // namespace

RequestQueue::Sample Experiments::sample(std::size_t request) {
  return
      [this, request](copse::Graph& graph) { return std::vector{service_.record(graph, request)}; };
}

double Experiments::offline(std::size_t requests, std::size_t batch) {
  const Stopwatch stopwatch;
  for (std::size_t first = 0; first < requests; first += batch) {
    service_.run(executor_, first, std::min(batch, requests - first));
  }
  return static_cast<double>(requests) / stopwatch.seconds();
}

double Experiments::saturated(std::size_t requests, std::size_t window) {
  const Stopwatch stopwatch;
  std::deque<RequestQueue::Answer> outstanding;
  for (std::size_t sent = 0; sent < requests || !outstanding.empty(); outstanding.pop_front()) {
    while (sent < requests && outstanding.size() < window) {
      outstanding.push_back(queue_.submit(sample(sent++)));
    }
    outstanding.front().get();
  }
  return static_cast<double>(requests) / stopwatch.seconds();
}

double Experiments::idle_overhead(std::size_t requests) {
  // The queue and the direct call take turns in runs of requests, not one by one, so that each
  // finds the weights in its own core's cache.
  constexpr std::size_t kRun = 16;
  const auto time_after_a_pause = [](const auto& function) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const Stopwatch stopwatch;
    function();
    return stopwatch.seconds();
  };
  std::vector<double> extra(requests);
  for (std::size_t first = 0; first < requests; first += kRun) {
    const std::size_t last = std::min(first + kRun, requests);
    for (std::size_t i = first; i < last; ++i) {
      extra[i] = time_after_a_pause([&] { queue_.submit(sample(i)).get(); });
    }
    for (std::size_t i = first; i < last; ++i) {
      extra[i] -= time_after_a_pause([&] { service_.run(executor_, i, 1); });
    }
  }
  return quantile(extra, 0.5);
}

Outcome Experiments::queued(const Load& load) {
  return offer(load, [&](std::size_t request) {
    const auto note_time =
        std::make_shared<std::packaged_task<Clock::time_point(RequestQueue::Answer)>>(
            [](RequestQueue::Answer answer) {
              answer.get();
              return Clock::now();
            });
    Completion completion = note_time->get_future();
    queue_.submit(sample(request),
                  [=](RequestQueue::Answer answer) { (*note_time)(std::move(answer)); });
    return completion;
  });
}

Outcome Experiments::one_at_a_time(const Load& load) {
  return offer(load, [&](std::size_t request) {
    service_.run(executor_, request, 1);
    std::promise<Clock::time_point> answered;
    answered.set_value(Clock::now());
    return answered.get_future();
  });
}

double quantile(std::vector<double> values, double fraction) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(fraction * static_cast<double>(values.size() - 1))];
}

}  // namespace serve_trees
