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

/// What a thread does before it passes the baton comes before what another does after taking it.
class Baton {
 public:
  void pass() {
    if (__tsan_release != nullptr) __tsan_release(this);
  }
  void take() {
    if (__tsan_acquire != nullptr) __tsan_acquire(this);
  }
};

/// Takes one baton, and passes another however the scope ends.
class Leg {
 public:
  Leg(Baton& from, Baton& to) : to_(to) { from.take(); }
  Leg(const Leg&) = delete;
  Leg& operator=(const Leg&) = delete;
  ~Leg() { to_.pass(); }

 private:
  Baton& to_;
};

/// The caller's side of some tasks: they come after its construction and before its destruction.
struct Relay {
  Relay() { start.pass(); }
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay() { finish.take(); }

  Baton start, finish;
};

class TaskCrew final : public Crew {
 public:
  TaskCrew(const Threads::Work& work, Baton& finish, std::vector<Baton>& slots)
      : work_(work), finish_(finish), slots_(slots) {}

  void run(Job first, Baton& start) {
    tasks_.run_and_wait([&] { work_on(first, start); });
  }

  void spawn(Job job) override {
    Baton& start = starts_[job.step % starts_.size()];
    start.pass();
    tasks_.run([this, job, &start] { work_on(job, start); });
  }

  bool cancelled() const override { return tbb::is_current_task_group_canceling(); }

 private:
  void work_on(Job job, Baton& start) {
    const auto slot = static_cast<std::size_t>(tbb::this_task_arena::current_thread_index());
    const Leg in_plan(start, finish_);
    const Leg in_slot(slots_[slot], slots_[slot]);
    work_(job, *this, slot);
  }

  const Threads::Work& work_;
  Baton& finish_;
  std::vector<Baton>& slots_;
  std::array<Baton, 64> starts_;  // Several, since sharing one would hide races between steps.
  tbb::task_group tasks_;
};

}  // namespace

struct Threads::Arena {
  explicit Arena(int count) : tasks(count), slots(count) {}

  tbb::task_arena tasks;
  std::vector<Baton> slots;
};

// Asking oneTBB for more threads than the process allows would make it print a warning.
int Threads::usable(int requested) {
  using Control = tbb::global_control;
  const std::size_t allowed = Control::active_value(Control::max_allowed_parallelism);
  const std::size_t wanted = requested > 0 ? requested : tbb::info::default_concurrency();
  return static_cast<int>(std::min(wanted, allowed));
}

Threads::Threads(int count) : arena_(std::make_unique<Arena>(count)) {}

Threads::~Threads() = default;

void Threads::run(Job first, const Work& work) {
  Relay relay;
  arena_->tasks.execute(
      [&] { TaskCrew(work, relay.finish, arena_->slots).run(first, relay.start); });
}

void Threads::for_each(std::size_t count, const std::function<void(std::size_t)>& body) {
  Relay relay;
  arena_->tasks.execute([&] {
    tbb::parallel_for(std::size_t{0}, count, [&](std::size_t i) {
      const Leg leg(relay.start, relay.finish);
      body(i);
    });
  });
}

}  // namespace copse::detail
