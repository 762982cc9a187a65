#pragma once

#include <vector>

#include "scheduler/serving/request.h"

namespace copse::detail {

/// Collects a queue's statistics. Counting does not allocate.
class QueueCounters {
 public:
  explicit QueueCounters(Index max_batch) : batch_sizes_(max_batch + 1) {}

  void count_arrival() { ++requests_; }
  /// Counts the batch's size. For each request in its first round, it also sets `Request::start`
  /// and counts the time spent queueing.
  void count_round(Requests& batch, Clock::time_point start);
  void count_computed(const Requests& finished, Clock::time_point end);
  void count_answers(const Requests& finished);

  /// This sorts the latencies, which is slow, so call it on a copy rather than under a lock.
  QueueStats stats() const;

 private:
  class Latencies {
   public:
    void add(Clock::duration latency);
    QueueStats::Latency summary() const;

   private:
    // A ring buffer of the most recent latencies, from which the percentiles come.
    std::vector<double> latest_ = std::vector<double>(QueueStats::Latency::kWindow);
    double sum_ = 0;
    Index count_ = 0;
  };

  Index requests_ = 0;
  Index succeeded_ = 0;
  QueueStats::Failures failures_;
  std::vector<Index> batch_sizes_;
  Latencies queue_, compute_;
};

}  // namespace copse::detail
