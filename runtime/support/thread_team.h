#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace copse::detail {

/// What one task is to do. The team only passes it on: part `part` of the `part_count` parts of
/// some item of work, or the whole item if `part_count` is 0.
struct Job {
  std::uint32_t item;
  std::uint32_t part = 0, part_count = 0;
};

/// The tasks of one call of `ThreadTeam::run`, through which a task adds others.
class TaskGroup {
 public:
  virtual void spawn(Job job) = 0;
  /// Calls code that may use oneTBB itself. Without this, a thread that waits in there could take
  /// another of the group's jobs while its own is unfinished.
  virtual void isolate(const std::function<void()>& body) const = 0;
  /// Whether some task has thrown.
  virtual bool cancelled() const = 0;

 protected:
  ~TaskGroup() = default;
};

/// An executor's threads, as a oneTBB arena. Several threads may call it at once, and each joins in
/// the work. The first exception cancels the tasks that have not started, and is thrown once the
/// others have ended.
class ThreadTeam {
 public:
  /// `thread` is below the team's size, and no other task in progress has the same.
  using Work = std::function<void(Job job, TaskGroup& group, std::size_t thread)>;

  /// As many threads as the process allows, up to `requested`; 0 asks for every core.
  static int usable(int requested);

  explicit ThreadTeam(int size);
  ~ThreadTeam();

  std::size_t size() const { return size_; }
  /// Returns when `first` and all the jobs that it leads to are done.
  void run(Job first, const Work& work);
  /// Calls `body` with each number below `count`.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& body);

 private:
  struct Arena;

  std::size_t size_;
  std::unique_ptr<Arena> arena_;
};

}  // namespace copse::detail
