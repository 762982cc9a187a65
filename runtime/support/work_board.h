#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/support/buffer.h"
#include "runtime/support/thread_team.h"

namespace copse::detail {

/// One of the `count` parts into which an item of work is cut.
struct Tile {
  std::size_t index = 0;
  std::size_t count = 1;
};

/// Shares out a job whose items become ready one after another, and may take only microseconds.
///
/// An item is posted as tiles. Each thread has a *home*: the same stretch of every item's tiles. It
/// takes those first, so that it meets the data that it had before, and then helps the others. A
/// thread that finds nothing watches the board for a millisecond, and then goes back to sleep.
class WorkBoard {
 public:
  static constexpr std::size_t kMostTiles = 64;

  class Worker;

  /// Its members are called on any thread. What one throws stops the job: no further tile starts,
  /// and the exception reaches the caller once the others have ended.
  class Job {
   public:
    /// Posts the first items.
    virtual void begin(Worker& worker) = 0;
    virtual void run(std::uint32_t item, Tile tile, Worker& worker) = 0;
    /// Called once all of an item's tiles have run. It may post more items.
    virtual void finish(std::uint32_t /*item*/, Worker& /*worker*/) {}

   protected:
    ~Job() = default;
  };

  /// Does a job of up to `most_items` on up to `threads` of a team, the caller's included.
  void run(Job& job, std::size_t most_items, ThreadTeam& team, std::size_t threads);

 private:
  struct Shared;

  /// An item that other threads may take tiles of. They reach all but `item` atomically.
  struct alignas(kCacheLine) Notice {
    std::uint64_t open_tiles;  ///< A bit for each that nobody has taken.
    std::uint32_t tiles;       ///< 0 until it is posted.
    std::uint32_t unfinished_tiles;
    std::uint32_t item;
  };

  std::vector<Notice> notices_;
};

/// One thread's stay at the board.
class WorkBoard::Worker {
 public:
  /// Its number within the team.
  std::size_t thread() const { return thread_; }
  /// See `Crew::isolate`.
  void isolate(const std::function<void()>& body) const { crew_.isolate(body); }
  /// Adds an item of 1 to `kMostTiles` tiles. The worker goes on with the first that it posts.
  void post(std::uint32_t item, std::size_t tiles);

 private:
  friend WorkBoard;

  struct Task {
    std::uint32_t item;
    Tile tile;
    Notice* notice;  ///< Null if the item has one tile, and so was never shown to others.
  };

  Worker(Shared& shared, Crew& crew, std::size_t thread)
      : shared_(shared), crew_(crew), thread_(thread) {}

  void work();
  std::size_t choose(std::uint64_t open_tiles, std::size_t tiles) const;
  bool take_task();
  bool await_task();
  void recruit(std::size_t count);

  Shared& shared_;
  Crew& crew_;
  std::size_t thread_;
  std::size_t first_open_ = 0;  // The notices before this one have no open tile.
  std::optional<Task> next_;
};

}  // namespace copse::detail
