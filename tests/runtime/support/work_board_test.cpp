#include "runtime/support/work_board.h"

#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

namespace copse::detail {
namespace {

/// Item i has `tiles(i)` tiles, and posts the items 2i + 1 and 2i + 2. Its counts are no atomics,
/// so that ThreadSanitizer checks the order which the board promises.
struct BranchingJob final : WorkBoard::Job {
  static constexpr std::uint32_t kItems = 300;
  static std::size_t tiles(std::uint32_t item) { return 1 + item * item % WorkBoard::kMostTiles; }

  void begin(WorkBoard::Worker& worker) override { worker.post(0, tiles(0)); }
  void run(std::uint32_t item, Tile tile, WorkBoard::Worker& worker) override {
    if (item == failing_item) throw std::range_error("a tile failed");
    ++tiles_by_thread.at(worker.thread());
    const bool is_due = item == 0 || finishes[(item - 1) / 2] == 1;
    runs[item].at(tile.index) += is_due && tile.count == tiles(item) ? 1 : 100;
  }
  void finish(std::uint32_t item, WorkBoard::Worker& worker) override {
    finishes[item] += std::cmp_equal(std::ranges::count(runs[item], 1), tiles(item)) ? 1 : 100;
    for (const std::uint32_t child : {2 * item + 1, 2 * item + 2}) {
      if (child < kItems) worker.post(child, tiles(child));
    }
  }

  std::uint32_t failing_item = kItems;
  std::vector<std::vector<int>> runs{kItems, std::vector<int>(WorkBoard::kMostTiles)};
  std::vector<int> finishes = std::vector<int>(kItems), tiles_by_thread = std::vector<int>(16);
};

/// Each of its items has a tile for each thread, and those wait for each other. Item 0 comes before
/// a pause, in which the other threads leave.
struct MeetingJob final : WorkBoard::Job {
  static constexpr std::size_t kThreads = 4;

  void begin(WorkBoard::Worker& worker) override { worker.post(0, kThreads); }
  void run(std::uint32_t /*item*/, Tile tile, WorkBoard::Worker& worker) override {
    tiles_at_home += tile.index == worker.thread() ? 1 : 0;
    meeting.arrive_and_wait();
  }
  void finish(std::uint32_t item, WorkBoard::Worker& worker) override {
    if (item > 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    worker.post(1, kThreads);
  }

  std::barrier<> meeting{kThreads};
  std::atomic<std::size_t> tiles_at_home = 0;
};

}  // namespace

TEST_CASE(
    "the board runs each tile once, after the item that posted it, on any number of threads") {
  WorkBoard board;
  for (const int threads : {1, 2, 5, 16}) {
    ThreadTeam team(threads);
    for (int repeat = 0; repeat < 10; ++repeat) {
      BranchingJob job;
      board.run(job, BranchingJob::kItems, team, threads);
      CHECK(job.finishes == std::vector(BranchingJob::kItems, 1));
    }
  }
}

TEST_CASE("a tile that throws stops the job, and the board serves the next") {
  WorkBoard board;
  ThreadTeam team(4);
  BranchingJob failing, next;
  failing.failing_item = 1;
  CHECK_THROWS_AS(board.run(failing, BranchingJob::kItems, team, 4), std::range_error);
  CHECK(failing.finishes[1] + failing.finishes[3] == 0);
  board.run(next, BranchingJob::kItems, team, 4);
  CHECK(next.finishes == std::vector(BranchingJob::kItems, 1));
}

TEST_CASE("threads take their own tiles first, and come back after they have left") {
  ThreadTeam team(MeetingJob::kThreads);
  MeetingJob job;
  WorkBoard().run(job, 2, team, MeetingJob::kThreads);
  CHECK(job.tiles_at_home == 2 * MeetingJob::kThreads);
}

}  // namespace copse::detail
