#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include <copse/error.h>
#include <copse/executor.h>
#include <copse/queue_stats.h>

namespace copse {

struct QueueOptions {
  Index max_batch = 64;
  /// How long a request may be held back for company. Even with none, requests that arrive while a
  /// batch runs form the next batch together.
  std::chrono::microseconds max_wait{0};
  /// A request is rejected if this many are waiting for a place in a batch.
  Index max_queued = 4096;
  /// How many batches may run at once, each on up to the executor's number of threads.
  int max_running = 1;
  /// Whether each running batch records its own requests, so that up to `max_running` samples'
  /// functions are called at once. They must then not change what they share.
  bool parallel_recording = false;
};

struct RequestOptions {
  using Clock = std::chrono::steady_clock;

  int priority = 0;  ///< Higher ones get their places first; equal ones in order of arrival.
  /// A request expires if a round that it needs has not started by then. With less than twice
  /// `max_wait` to go, it is not held back at all.
  Clock::time_point deadline = Clock::time_point::max();
  /// Cancels the request, unless its last round has started.
  std::stop_token stop;
};

/// Why a queue did not run a request. What a request itself throws is passed on unchanged.
class RequestError : public Error {
 public:
  enum class Reason { rejected, expired, cancelled };

  RequestError(Reason reason, const std::string& message) : Error(message), reason_(reason) {}
  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

/// Merges the requests of many threads into batches for inference. All members are thread-safe.
///
/// Every request is answered exactly once, and one that fails does so alone. On the CPU its values
/// have the same bits as if it had run alone. After `fork`, the child's copy throws when used.
class RequestQueue {
 public:
  /// Records one sample and returns its outputs. It is called at most once, on a thread of the
  /// queue, and never at the same time as another, unless `parallel_recording` is set. What it
  /// refers to must last until the answer. It may read values, and then waits as in
  /// `for_each_sample`: its batch runs in several rounds, between which other requests join and
  /// leave.
  using Sample = std::function<std::vector<Expr>(Graph&)>;
  /// The outputs' values, or an exception.
  using Answer = std::future<std::vector<Tensor>>;
  /// Gets an answer that is ready. It runs on a thread of the queue, which it holds up, or on the
  /// one whose call ended the request early. What it throws is logged and dropped.
  using Callback = std::function<void(Answer)>;

  enum class Shutdown { drain, cancel };

  /// Throws if an option is out of range. The queue may outlive the executor.
  explicit RequestQueue(Executor& executor, const QueueOptions& options = {});
  RequestQueue(const RequestQueue&) = delete;
  RequestQueue& operator=(const RequestQueue&) = delete;
  /// Drains. A sample or a callback must not destroy its queue.
  ~RequestQueue();

  /// These never wait. A rejection, too, comes as the answer.
  Answer submit(Sample sample, const RequestOptions& options = {});
  void submit(Sample sample, Callback callback, const RequestOptions& options = {});

  /// Lets the requests under way finish, and calls `change` on this thread before the next begins.
  /// That is the time to replace weights. Requests are accepted meanwhile.
  /// Like `shutdown`, it throws if called by a sample, a callback on the queue's thread or
  /// `change`.
  void between_batches(const std::function<void()>& change);

  /// Rejects new requests, runs or cancels those whose last round has not started, and waits for
  /// the queue's threads to end.
  void shutdown(Shutdown mode = Shutdown::drain);

  QueueStats stats() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace copse
