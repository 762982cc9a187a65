#pragma once

#include <vector>

#include <copse/request_queue.h>

#include "samples/serve_trees/service.h"

namespace serve_trees {

/// What the clients saw. A latency counts from when the request was due, so a client that has
/// fallen behind cannot hide the delay.
struct Outcome {
  double per_second;  ///< The rate of answers.
  double p50, p99;    ///< Percentiles of the latency, in seconds.
  std::size_t rejected;
};

struct Load {
  double per_second;  ///< The total arrival rate. Each client is a Poisson process.
  std::size_t requests;
  std::size_t clients;
};

/// The ways to measure one service. Those that use a queue submit to `queue`.
class Experiments {
 public:
  Experiments(const Service& service, copse::Executor& executor, copse::RequestQueue& queue)
      : service_(service), executor_(executor), queue_(queue) {}

  /// Requests per second, in ready-made batches and with no queue.
  double offline(std::size_t requests, std::size_t batch);
  /// Requests per second through the queue, with `window` of them always outstanding.
  double saturated(std::size_t requests, std::size_t window);
  /// The median of how many more seconds a request takes through the idle queue than without it.
  double idle_overhead(std::size_t requests);

  /// The clients submit their requests to the queue.
  Outcome queued(const Load& load);
  /// Each client runs its own requests, one at a time.
  Outcome one_at_a_time(const Load& load);

 private:
  copse::RequestQueue::Sample sample(std::size_t request);

  const Service& service_;
  copse::Executor& executor_;
  copse::RequestQueue& queue_;
};

/// The value below which `fraction` of `values` lie; 0 if there are none.
double quantile(std::vector<double> values, double fraction);

}  // namespace serve_trees
