#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace copse::detail {

/// A tile of a step or, with no tiles yet, a step to start.
struct Job {
  std::uint32_t step;
  std::uint32_t tile = 0, tile_count = 0;
};

/// The threads that are at work on one plan.
class Crew {
 public:
  virtual void spawn(Job job) = 0;
  /// Whether a job has thrown.
  virtual bool cancelled() const = 0;

 protected:
  ~Crew() = default;
};

/// An executor's oneTBB arena. Several threads may call it at once, and each joins in the work. The
/// first exception cancels the jobs that have not started, and is thrown once the others have
/// ended.
class Threads {
 public:
  /// `slot` is below the number of threads, and no other job in progress has it.
  using Work = std::function<void(Job job, Crew& crew, std::size_t slot)>;

  /// As many as the process allows, up to `requested`; 0 asks for every core.
  static int usable(int requested);

  explicit Threads(int count);
  ~Threads();

  /// Returns when `first` and all the jobs that it leads to are done.
  void run(Job first, const Work& work);
  void for_each(std::size_t count, const std::function<void(std::size_t)>& body);

 private:
  struct Arena;
  std::unique_ptr<Arena> arena_;
};

}  // namespace copse::detail
