#include "scheduler/serving/queue_counters.h"

#include <algorithm>

namespace copse::detail {

void QueueCounters::count_round(Requests& batch, Clock::time_point start) {
  if (!batch.empty()) ++batch_sizes_[batch.size()];
  for (Request& request : batch) {
    if (request.start) continue;
    request.start = start;
    queue_.add(start - request.arrival);
  }
}

void QueueCounters::count_computed(const Requests& finished, Clock::time_point end) {
  for (const Request& request : finished) compute_.add(end - *request.start);
}

void QueueCounters::count_answers(const Requests& finished) {
  for (const Request& request : finished) {
    ++(request.failure == nullptr ? succeeded_ : failures_.*request.failure);
  }
}

QueueStats QueueCounters::stats() const {
  QueueStats stats{.requests = requests_,
                   .pending = requests_ - succeeded_ - failures_.total(),
                   .succeeded = succeeded_,
                   .failures = failures_,
                   .batch_sizes = batch_sizes_,
                   .queue_latency = queue_.summary(),
                   .compute_latency = compute_.summary()};
  while (!stats.batch_sizes.empty() && stats.batch_sizes.back() == 0) stats.batch_sizes.pop_back();
  return stats;
}

void QueueCounters::Latencies::add(Clock::duration latency) {
  const double seconds = std::chrono::duration<double>(latency).count();
  latest_[count_++ % latest_.size()] = seconds;
  sum_ += seconds;
}

QueueStats::Latency QueueCounters::Latencies::summary() const {
  if (count_ == 0) return {};
  std::vector sorted(latest_.begin(), latest_.begin() + std::min(count_, std::ssize(latest_)));
  std::ranges::sort(sorted);
  const auto percentile = [&](std::size_t p) { return sorted[(sorted.size() * p - 1) / 100]; };
  return {percentile(50), percentile(90), percentile(99), sum_, count_};
}

}  // namespace copse::detail
