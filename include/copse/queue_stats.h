#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <copse/shape.h>

namespace copse {

/// What a request queue has done since it was made. At any moment, `requests` is the sum of
/// `pending`, `succeeded` and the failures.
struct QueueStats {
  struct Failures {
    Index rejected = 0;
    Index expired = 0;
    Index cancelled = 0;
    Index recording = 0;  ///< The sample's function threw.
    Index running = 0;    ///< Its evaluation threw.

    Index total() const { return rejected + expired + cancelled + recording + running; }
  };

  /// In seconds, of the requests that ran. The quantiles are of the latest `kWindow`.
  struct Latency {
    static constexpr Index kWindow = 4096;

    double p50 = 0, p90 = 0, p99 = 0;
    double sum = 0;
    Index count = 0;
  };

  Index requests = 0;
  Index pending = 0;
  Index succeeded = 0;
  Failures failures;

  /// Element n counts the rounds of n requests, up to the largest so far.
  std::vector<Index> batch_sizes;
  Latency queue_latency;    ///< From submission until its first round starts.
  Latency compute_latency;  ///< From then until its last round has run.
};

/// In Prometheus's text format. Each metric's name starts with `prefix`, which must be a valid one.
std::string to_prometheus(const QueueStats& stats, std::string_view prefix = "copse");

}  // namespace copse
