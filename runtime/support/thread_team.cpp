// All use of oneTBB. ThreadSanitizer cannot see how that library orders its tasks, so this file is
// never instrumented and states the order itself.

#include "runtime/support/thread_team.h"

#include <algorithm>
#include <array>
#include <vector>

#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

// Null unless the program runs under the sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace copse::detail {
namespace {

/// Tells ThreadSanitizer that what one thread does before `release` happens before what another
/// does after `acquire`.
class SyncPoint {
 public:
  void release() {
    if (__tsan_release != nullptr) __tsan_release(this);
  }
  void acquire() {
    if (__tsan_acquire != nullptr) __tsan_acquire(this);
  }
};

/// Orders a scope after one point and before another, however it ends.
class OrderedScope {
 public:
  OrderedScope(SyncPoint& after, SyncPoint& before) : before_(before) { after.acquire(); }
  OrderedScope(const OrderedScope&) = delete;
  OrderedScope& operator=(const OrderedScope&) = delete;
  ~OrderedScope() { before_.release(); }

 private:
  SyncPoint& before_;
};

/// The caller's side of some tasks: they come after its construction and before its destruction.
struct ForkJoin {
  ForkJoin() { start.release(); }
  ForkJoin(const ForkJoin&) = delete;
  ForkJoin& operator=(const ForkJoin&) = delete;
  ~ForkJoin() { finish.acquire(); }

  SyncPoint start, finish;
};

class TbbTaskGroup final : public TaskGroup {
 public:
  TbbTaskGroup(const ThreadTeam::Work& work, SyncPoint& finish, std::vector<SyncPoint>& threads)
      : work_(work), finish_(finish), threads_(threads) {}

  void run(Job first, SyncPoint& start) {
    tasks_.run_and_wait([&] { work_on(first, start); });
  }

  void spawn(Job job) override {
    SyncPoint& start = starts_[job.item % starts_.size()];
    start.release();
    tasks_.run([this, job, &start] { work_on(job, start); });
  }

  void isolate(const std::function<void()>& body) const override {
    tbb::this_task_arena::isolate(body);
  }

  bool cancelled() const override { return tbb::is_current_task_group_canceling(); }

 private:
  void work_on(Job job, SyncPoint& start) {
    const auto thread = static_cast<std::size_t>(tbb::this_task_arena::current_thread_index());
    const OrderedScope in_group(start, finish_);
    const OrderedScope on_thread(threads_[thread], threads_[thread]);
    work_(job, *this, thread);
  }

  const ThreadTeam::Work& work_;
  SyncPoint& finish_;
  std::vector<SyncPoint>& threads_;
  std::array<SyncPoint, 64> starts_;  // Several, since sharing one would hide races between tasks.
  tbb::task_group tasks_;
};

}  // namespace

struct ThreadTeam::Arena {
  explicit Arena(int count) : tasks(count), threads(count) {}

  /// While the caller waits, it takes only the tasks that `body` leads to. It may be in the middle
  /// of another task, as when a custom op evaluates a graph of its own.
  template <class Body>
  void enter(const Body& body) {
    tasks.execute([&] { tbb::this_task_arena::isolate(body); });
  }

  tbb::task_arena tasks;
  std::vector<SyncPoint> threads;
};

// Asking oneTBB for more threads than the process allows would make it print a warning.
int ThreadTeam::usable(int requested) {
  using Control = tbb::global_control;
  const std::size_t allowed = Control::active_value(Control::max_allowed_parallelism);
  const std::size_t wanted = requested > 0 ? requested : tbb::info::default_concurrency();
  return static_cast<int>(std::min(wanted, allowed));
}

ThreadTeam::ThreadTeam(int size) : size_(size), arena_(std::make_unique<Arena>(size)) {}

ThreadTeam::~ThreadTeam() = default;

void ThreadTeam::run(Job first, const Work& work) {
  ForkJoin fork;
  arena_->enter([&] { TbbTaskGroup(work, fork.finish, arena_->threads).run(first, fork.start); });
}

void ThreadTeam::for_each(std::size_t count, const std::function<void(std::size_t)>& body) {
  ForkJoin fork;
  arena_->enter([&] {
    tbb::parallel_for(std::size_t{0}, count, [&](std::size_t i) {
      const OrderedScope scope(fork.start, fork.finish);
      body(i);
    });
  });
}

}  // namespace copse::detail
