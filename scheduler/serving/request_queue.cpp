#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <tuple>

#include <unistd.h>

#include <copse/request_queue.h>

#include "runtime/support/access.h"
#include "runtime/support/fail.h"
#include "scheduler/serving/batch.h"
#include "scheduler/serving/queue_counters.h"
#include "scheduler/serving/waiting_line.h"

namespace copse {

using namespace detail;

namespace {

const QueueOptions& checked(const QueueOptions& options) {
  const auto require = [](const char* name, Index value, Index least, Index most) {
    if (value < least || value > most) {
      fail("request queue", "{} is {}, but must be from {} to {}", name, value, least, most);
    }
  };
  constexpr std::chrono::microseconds kDay = std::chrono::hours(24);
  require("max_batch", options.max_batch, 1, 65536);
  require("max_wait, in microseconds,", options.max_wait.count(), 0, kDay.count());
  require("max_queued", options.max_queued, 1, INT64_MAX);
  require("max_running", options.max_running, 1, 1024);
  return options;
}

/// Delivers the answers and destroys the requests. It does not touch the queue, which may have been
/// destroyed by now.
void deliver(Requests finished, const Logger& logger) {
  for (Request& request : finished) {
    // Destroy the sample's function first: once the caller has its answer, it may free whatever the
    // function captured.
    request.progress.reset();
    request.sample = nullptr;
    if (request.error) {
      request.promise.set_exception(std::exchange(request.error, nullptr));
    } else {
      request.promise.set_value(std::move(request.values));
    }
    if (!request.callback) continue;
    try {
      request.callback(request.promise.get_future());
    } catch (const std::exception& error) {
      logger.log(LogLevel::warning, "a request's callback threw: {}", error.what());
    } catch (...) {
      logger.log(LogLevel::warning, "a request's callback threw");
    }
  }
}

}  // namespace

/// The queue has `max_running + 1` worker threads, so that one can record while the others run.
/// The workers take turns as the *collector*, the only one that takes new requests. The collector:
///
/// 1. resumes the requests of its batch that were suspended, waiting for a value;
/// 2. records new requests as they arrive, until the batch is due and fewer than `max_running` run;
/// 3. gives up the role, and runs one *round*: it evaluates what its requests are waiting for.
///
/// With `parallel_recording` the collector only takes requests, and does the resuming and recording
/// as part of its round. A request stays on one thread for all of its rounds.
class RequestQueue::State {
 public:
  State(Executor& executor, const QueueOptions& options)
      : executor_(state_of(executor)), options_(checked(options)), counters_(options.max_batch) {}

  void start() {
    const Lock lock(mutex_);
    workers_.reserve(options_.max_running + 1);
    worker_ids_.reserve(options_.max_running + 1);
    for (int i = 0; i <= options_.max_running; ++i) {
      worker_ids_.push_back(workers_.emplace_back([this] { work(); }).get_id());
    }
  }

  /// Returns the future answer, or an empty future if `callback` is to receive it.
  Answer submit(Sample sample, Callback callback, const RequestOptions& options) {
    refuse_other_process("submit");
    if (!sample) fail("submit", "the sample's function is empty");
    Requests arriving(1);
    Request& request = arriving.front();
    request.sample = std::move(sample);
    request.callback = std::move(callback);
    request.options = options;
    request.ticket = {-std::int64_t{options.priority}, next_number_++};
    Answer answer = request.callback ? Answer() : request.promise.get_future();
    if (options.stop.stop_possible()) {
      request.on_stop.emplace(options.stop, [this, ticket = request.ticket] { cancel(ticket); });
    }

    Lock lock(mutex_);
    line_.take_expired(arriving);
    refuse_if_no_room(request);
    if (!request.error) refuse_if_late(request);
    const bool admitted = !request.error;
    if (admitted) line_.add(arriving);
    counters_.count_arrival();
    if (admitted && options.deadline < alarm_) {
      alarm_ = options.deadline;
      idle_workers_.notify_all();
    }
    std::condition_variable& taker = collecting_ ? collector_ : idle_workers_;
    counters_.count_answers(arriving);
    lock.unlock();
    if (admitted) taker.notify_one();
    deliver(std::move(arriving), executor_->logger());
    return answer;
  }

  void between_batches(const std::function<void()>& change) {
    refuse_other_process("between_batches");
    Lock lock(mutex_);
    refuse_own_threads("between_batches");
    quiet_.wait(lock, [&] { return !paused(); });
    pausing_thread_ = std::this_thread::get_id();
    collector_.notify_one();
    quiet_.wait(lock, [&] { return busy_ == 0; });
    lock.unlock();

    std::exception_ptr error;
    try {
      change();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    pausing_thread_ = {};
    idle_workers_.notify_all();
    quiet_.notify_all();
    if (error) std::rethrow_exception(error);
  }

  void shutdown(Shutdown mode) {
    refuse_other_process("shutdown");
    Lock lock(mutex_);
    refuse_own_threads("shutdown");
    closed_ = true;
    cancelling_ |= mode == Shutdown::cancel;
    Requests cancelled;
    while (cancelling_ && !line_.empty()) line_.take_next(cancelled).cancel();
    collector_.notify_one();
    idle_workers_.notify_all();
    answer(cancelled, lock);
    lock.unlock();
    std::call_once(joined_, [&] { std::ranges::for_each(workers_, &std::thread::join); });
    lock.lock();
    worker_ids_.clear();  // The system may now reuse these ids for other threads.
  }

  QueueStats stats() const {
    refuse_other_process("stats");
    Lock lock(mutex_);
    const QueueCounters counters = counters_;
    lock.unlock();
    return counters.stats();
  }

  /// Whether this is a copy that `fork` made. It has no threads, and its lock may be held for good.
  bool is_inherited() const { return ::getpid() != process_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  void work() {
    Rotation own(*executor_, options_.max_batch);
    Lock lock(mutex_);
    while (await_turn(own, lock)) {
      collecting_ = true;
      Batch& batch = own.next();
      collect(batch, own, lock);
      collecting_ = false;
      if (resuming_ > 0) {
        idle_workers_.notify_all();
      } else if (!line_.empty()) {
        idle_workers_.notify_one();
      }
      run(batch, own, lock);
    }
    idle_workers_.notify_all();
  }

  /// Waits until this thread has work and can become the collector. Returns false once the queue is
  /// shut down and no work is left.
  bool await_turn(const Rotation& own, Lock& lock) {
    if (own.size() > 0) {
      ++resuming_;
      collector_.notify_one();
      idle_workers_.wait(lock, [&] { return !collecting_; });
      --resuming_;
      return true;
    }
    // The collector may be busy in a request's function, and during a pause there is none. So the
    // idle workers watch the line's deadlines.
    while (line_.empty() ? !closed_ : collecting_ || paused()) {
      idle_workers_.wait_until(lock, Clock::time_point(alarm_));
      Requests expired;
      line_.take_expired(expired);
      if (alarm_ <= Clock::now()) alarm_ = line_.next_deadline();
      if (!expired.empty()) answer(expired, lock);
    }
    if (line_.empty()) return false;
    ++busy_;
    return true;
  }

  /// Fills the batch, as the collector. Returns once it may run, or has no request left.
  void collect(Batch& batch, const Rotation& own, Lock& lock) {
    // If this thread has requests under way, the batch is due at once: they do not wait for others.
    Clock::time_point due = own.size() > 0 ? Clock::time_point::min() : Clock::time_point::max();
    if (!batch.requests.empty() && !options_.parallel_recording) {
      lock.unlock();
      batch.resume();
      lock.lock();
    }
    // Requests that fail count too, or a stream of them could hold up the batch for ever.
    Index taken = 0;
    Requests finished;
    while (true) {
      line_.take_expired(finished);
      const bool sealed = taken == options_.max_batch || paused() || !own.has_room_in(batch);
      if (!sealed && !line_.empty()) {
        ++taken;
        due = std::min(due, due_time(line_.take_next(batch.requests)));
        if (options_.parallel_recording) continue;
        lock.unlock();
        batch.record(batch.requests.back());
        lock.lock();
        continue;
      }
      const Clock::time_point deadline = drop_failed(batch.requests, finished);
      if (!finished.empty()) {
        answer(finished, lock);
        continue;
      }
      const bool is_due = sealed || closed_ || resuming_ > 0 || Clock::now() >= due;
      if (batch.requests.empty() || (is_due && running_ < options_.max_running)) return;
      collector_.wait_until(lock, is_due ? std::min(deadline, line_.next_deadline()) : due);
    }
  }

  /// Moves out the requests that are not to run, and returns the earliest deadline of the others.
  Clock::time_point drop_failed(Requests& requests, Requests& finished) const {
    Clock::time_point deadline = Clock::time_point::max();
    for (auto next = requests.begin(); next != requests.end();) {
      const auto request = next++;
      if (!request->error) refuse_if_late(*request);
      if (request->error) {
        finished.splice(finished.end(), requests, request);
      } else {
        deadline = std::min(deadline, request->options.deadline);
      }
    }
    return deadline;
  }

  void run(Batch& batch, const Rotation& own, Lock& lock) {
    Requests finished;
    ++running_;
    if (options_.parallel_recording) {
      lock.unlock();
      batch.resume();
      lock.lock();
      drop_failed(batch.requests, finished);
      if (!finished.empty()) answer(finished, lock);
    }
    counters_.count_round(batch.requests, Clock::now());
    lock.unlock();
    batch.run(finished);
    const Clock::time_point end = Clock::now();
    lock.lock();
    --running_;
    if (own.size() == 0) --busy_;
    collector_.notify_one();
    quiet_.notify_all();
    counters_.count_computed(finished, end);
    answer(finished, lock);
  }

  /// Delivers the answers, with the lock released. It counts them first, so that a caller who has
  /// an answer finds it in the statistics.
  void answer(Requests& finished, Lock& lock) {
    counters_.count_answers(finished);
    lock.unlock();
    deliver(std::exchange(finished, {}), executor_->logger());
    lock.lock();
  }

  void cancel(Ticket ticket) {
    Requests cancelled;
    Lock lock(mutex_);
    Request* request = line_.take(ticket, cancelled);
    // A request that has left the line may be in the collector's batch, which will then drop it.
    if (request == nullptr) return collector_.notify_one();
    request->cancel();
    counters_.count_answers(cancelled);
    if (closed_) idle_workers_.notify_all();
    const std::shared_ptr<ExecutorState> executor = executor_;
    // Shutdown no longer waits for this request, so the queue may be destroyed once it is unlocked.
    lock.unlock();
    deliver(std::move(cancelled), executor->logger());
  }

  /// When a request's batch should start: after `max_wait`, or at once if waiting would leave the
  /// request no more than another `max_wait` before its deadline.
  Clock::time_point due_time(const Request& request) const {
    const Clock::time_point after_wait = request.arrival + options_.max_wait;
    return request.options.deadline > after_wait + options_.max_wait ? after_wait : request.arrival;
  }

  void refuse_if_late(Request& request) const {
    const RequestOptions& options = request.options;
    if (options.stop.stop_requested() || cancelling_) {
      request.cancel();
    } else if (options.deadline != Clock::time_point::max() && options.deadline <= Clock::now()) {
      request.expire();
    }
  }

  void refuse_if_no_room(Request& request) const {
    if (closed_) {
      request.refuse(RequestError::Reason::rejected, "the queue has been shut down");
    } else if (line_.size() == options_.max_queued) {
      request.refuse(RequestError::Reason::rejected,
                     fmt::format("the queue is full, with {} requests waiting", line_.size()));
    }
  }

  void refuse_own_threads(const char* where) const {
    const std::thread::id self = std::this_thread::get_id();
    if (self == pausing_thread_ || std::ranges::count(worker_ids_, self) > 0) {
      fail(where, "the queue called this code, so waiting for the queue would never end");
    }
  }

  void refuse_other_process(const char* where) const {
    if (is_inherited()) {
      fail(where, "the queue's threads did not survive fork; make a new queue in this process");
    }
  }

  bool paused() const { return pausing_thread_ != std::thread::id(); }

  const std::shared_ptr<ExecutorState> executor_;
  const QueueOptions options_;
  const pid_t process_ = ::getpid();
  std::atomic<std::uint64_t> next_number_ = 0;
  std::vector<std::thread> workers_;
  std::once_flag joined_;

  mutable std::mutex mutex_;  // Guards all the members below.
  // Who waits on each: workers for their turn, the collector, and callers of `between_batches`.
  std::condition_variable idle_workers_, collector_, quiet_;
  WaitingLine line_;
  // When idle workers next look at the line: no later than any deadline in it. It stays when that
  // request leaves, so that a stream of requests with one timeout wakes them only once per timeout.
  Clock::time_point alarm_ = Clock::time_point::max();
  QueueCounters counters_;
  bool collecting_ = false;
  // How many worker threads are in each state.
  int busy_ = 0;      // Collecting, or with requests under way.
  int running_ = 0;   // Running a round.
  int resuming_ = 0;  // Waiting to collect, with requests under way.
  bool closed_ = false;
  bool cancelling_ = false;
  std::thread::id pausing_thread_;
  std::vector<std::thread::id> worker_ids_;
};

RequestQueue::RequestQueue(Executor& executor, const QueueOptions& options)
    : state_(std::make_unique<State>(executor, options)) {
  try {
    state_->start();
  } catch (...) {
    shutdown();
    throw;
  }
}

RequestQueue::~RequestQueue() {
  if (!state_->is_inherited()) {
    shutdown();
  } else {
    std::ignore = state_.release();  // Destroying it would wait for threads that are not there.
  }
}

RequestQueue::Answer RequestQueue::submit(Sample sample, const RequestOptions& options) {
  return state_->submit(std::move(sample), nullptr, options);
}

void RequestQueue::submit(Sample sample, Callback callback, const RequestOptions& options) {
  if (!callback) fail("submit", "the callback is empty");
  state_->submit(std::move(sample), std::move(callback), options);
}

void RequestQueue::between_batches(const std::function<void()>& change) {
  state_->between_batches(change);
}

void RequestQueue::shutdown(Shutdown mode) { state_->shutdown(mode); }

QueueStats RequestQueue::stats() const { return state_->stats(); }

}  // namespace copse
