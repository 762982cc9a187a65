#pragma once

#include <cstdint>
#include <exception>
#include <list>
#include <optional>
#include <utility>

#include <copse/request_queue.h>

#include "scheduler/control/waiting_sample.h"

namespace copse::detail {

using Clock = RequestOptions::Clock;

/// A request's place in the order of service: its priority, negated, and its number.
using Ticket = std::pair<std::int64_t, std::uint64_t>;

struct Request {
  /// The counter of one way to fail.
  using Failure = Index QueueStats::Failures::*;

  void fail(Failure how, std::exception_ptr exception) {
    failure = how;
    error = std::move(exception);
  }
  void refuse(RequestError::Reason reason, const std::string& message) {
    using Failures = QueueStats::Failures;
    constexpr Failure kByReason[] = {&Failures::rejected, &Failures::expired, &Failures::cancelled};
    fail(kByReason[static_cast<int>(reason)],
         std::make_exception_ptr(RequestError(reason, "request: " + message)));
  }
  void expire() { refuse(RequestError::Reason::expired, "its deadline passed before it had run"); }
  void cancel() { refuse(RequestError::Reason::cancelled, "it was cancelled before it had run"); }
  PendingRead& pending_read() { return progress->finished() ? outputs : progress->pending_read(); }

  RequestQueue::Sample sample;
  RequestQueue::Callback callback;
  RequestOptions options;
  Ticket ticket;
  Clock::time_point arrival = Clock::now();
  std::promise<std::vector<Tensor>> promise;

  std::optional<WaitingSample> progress;   ///< Of its function, once that has been called.
  std::optional<Clock::time_point> start;  ///< Of its first round.
  PendingRead outputs;
  std::vector<Tensor> values;
  Failure failure = nullptr;
  std::exception_ptr error;

  /// Destroying it waits for a cancellation in progress, so no lock may be held then.
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
};

/// Requests move between lists by splicing, which cannot fail and so cannot lose one.
using Requests = std::list<Request>;

}  // namespace copse::detail
