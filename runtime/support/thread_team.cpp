// All use of oneTBB. ThreadSanitizer cannot see how that library orders its tasks, so this file is
// never instrumented and states the order itself.

#include "runtime/support/thread_team.h"

#include <algorithm>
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

class TbbCrew final : public Crew {
 public:
  TbbCrew(const ThreadTeam::Work& work, ForkJoin& fork, std::vector<SyncPoint>& threads)
      : work_(work), fork_(fork), threads_(threads) {}

  void run() {
    tasks_.run_and_wait([this] { call(); });
  }
  void recruit() override {
    tasks_.run([this] { call(); });
  }
  void isolate(const std::function<void()>& body) const override {
    tbb::this_task_arena::isolate(body);
  }

 private:
  void call() {
    const auto thread = static_cast<std::size_t>(tbb::this_task_arena::current_thread_index());
    const OrderedScope in_crew(fork_.start, fork_.finish);
    const OrderedScope on_thread(threads_[thread], threads_[thread]);
    work_(*this, thread);
  }

  const ThreadTeam::Work& work_;
  ForkJoin& fork_;
  std::vector<SyncPoint>& threads_;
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

ThreadTeam::ThreadTeam(int size) : size_(size), arena_(std::make_shared<Arena>(size)) {}

ThreadTeam ThreadTeam::nested() const {
  ThreadTeam team = *this;
  team.is_nested_ = true;
  return team;
}

void ThreadTeam::run(const Work& work) {
  ForkJoin fork;
  const auto run_crew = [&] { TbbCrew(work, fork, arena_->threads).run(); };
  is_nested_ ? run_crew() : arena_->enter(run_crew);
}

void ThreadTeam::run_alone(const std::function<void()>& body) const {
  is_nested_ ? tbb::this_task_arena::isolate(body) : body();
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
