#include "scheduler/serving/queue_counters.h"
#include "tests/support/errors.h"

namespace copse {

TEST_CASE("latency quantiles cover the latest requests, and sums cover all") {
  using std::chrono::seconds;
  detail::QueueCounters counters(1);
  const auto run = [&](Index waited) {
    detail::Requests batch(1);
    const auto start = batch.front().arrival + seconds(waited);
    counters.count_round(batch, start);
    counters.count_computed(batch, start + seconds(2));
  };
  for (Index waited = 100; waited > 0; --waited) run(waited);
  QueueStats::Latency latency = counters.stats().queue_latency;
  CHECK(latency.p50 == 50);
  CHECK(latency.p90 == 90);
  CHECK(latency.p99 == 99);
  CHECK(counters.stats().compute_latency.sum == 200);

  for (Index i = 0; i < QueueStats::Latency::kWindow; ++i) run(0);
  latency = counters.stats().queue_latency;
  CHECK(latency.p99 == 0);
  CHECK(latency.sum == 5050);
  CHECK(latency.count == 100 + QueueStats::Latency::kWindow);
}

TEST_CASE("statistics print as Prometheus text") {
  const QueueStats stats{.requests = 30,
                         .pending = 4,
                         .succeeded = 11,
                         .failures = {1, 2, 3, 4, 5},
                         .batch_sizes = {0, 1, 0, 5},
                         .queue_latency = {0.25, 0.5, 0.75, 6.5, 16}};
  const std::string text = to_prometheus(stats, "app");
  for (const std::string line :
       {"# TYPE app_requests_total counter", "app_requests_total 30", "app_requests_pending 4",
        "app_requests_succeeded_total 11", R"(app_requests_failed_total{reason="expired"} 2)",
        R"(app_requests_failed_total{reason="running"} 5)", R"(app_batch_size_bucket{le="2"} 1)",
        R"(app_batch_size_bucket{le="4"} 6)", R"(app_batch_size_bucket{le="+Inf"} 6)",
        "app_batch_size_sum 16", "app_batch_size_count 6",
        R"(app_queue_seconds{quantile="0.99"} 0.75)", "app_queue_seconds_sum 6.5",
        R"(app_compute_seconds{quantile="0.5"} NaN)", "app_compute_seconds_count 0"}) {
    CAPTURE(line);
    CHECK(text.find('\n' + line + '\n') != std::string::npos);
  }
  CHECK_FAILS(to_prometheus(stats, "my app"), "'my app' is not a metric's name");
}

}  // namespace copse
