#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace copse::detail {

/// The threads that share one call of `ThreadTeam::run`.
class Crew {
 public:
  /// Has the work called once more, by the next thread that is free.
  virtual void recruit() = 0;
  /// Calls code that may use oneTBB itself. Without this, a thread that waits in there could be
  /// recruited while its own call is unfinished.
  virtual void isolate(const std::function<void()>& body) const = 0;

 protected:
  ~Crew() = default;
};

/// An executor's threads, as a oneTBB arena. Several threads may call it at once, and each joins in
/// the work. The first exception cancels the calls that have not started, and is thrown once the
/// others have ended.
class ThreadTeam {
 public:
  /// `thread` is below the team's size, and no other call in progress has the same.
  using Work = std::function<void(Crew& crew, std::size_t thread)>;

  /// As many threads as the process allows, up to `requested`; 0 asks for every core.
  static int usable(int requested);

  explicit ThreadTeam(int size);

  /// The same threads, for use by the work of a `run`. A thread that waits for that outer call may
  /// then be recruited for the inner ones, which it otherwise keeps out of.
  ThreadTeam nested() const;

  std::size_t size() const { return size_; }
  /// Calls `work`, and returns when that call and all that it has recruited are done.
  void run(const Work& work);
  /// Calls `body` on this thread, which is not recruited for anything while it waits in there.
  void run_alone(const std::function<void()>& body) const;
  /// Calls `body` with each number below `count`.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& body);

 private:
  struct Arena;

  std::size_t size_;
  std::shared_ptr<Arena> arena_;
  bool is_nested_ = false;
};

}  // namespace copse::detail
