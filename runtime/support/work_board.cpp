#include "runtime/support/work_board.h"

#include <bit>
#include <span>
#include <thread>
#include <utility>

#include "runtime/support/clock.h"

namespace copse::detail {
namespace {

/// A bit for each of the first `count` tiles.
std::uint64_t first_tiles(std::size_t count) {
  return count == 0 ? 0 : UINT64_MAX >> (WorkBoard::kMostTiles - count);
}

/// Tells the processor that this thread only waits, so that another on the same core gains.
void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace

/// What the threads of one job have in common.
struct WorkBoard::Shared {
  /// Counts down one item, or the job's beginning.
  void count_finished() {
    if (--unfinished_items == 0) is_over = true;
  }

  Job& job;
  std::span<Notice> notices;
  std::size_t threads;
  std::atomic<bool> has_begun = false, is_over = false;

  // These change with every item, so they keep off the line that waiting threads read.
  alignas(kCacheLine) std::atomic<std::size_t> posted_notices = 0;
  std::atomic<std::size_t> unfinished_items = 1;
  std::atomic<std::size_t> workers = 1;  ///< Those that are on their way count too.
};

void WorkBoard::run(Job& job, std::size_t most_items, ThreadTeam& team, std::size_t threads) {
  notices_.assign(most_items, {});
  Shared shared{job, notices_, threads};
  team.run([&shared](Crew& crew, std::size_t thread) {
    try {
      Worker(shared, crew, thread).work();
    } catch (...) {
      shared.is_over = true;
      throw;
    }
  });
}

void WorkBoard::Worker::work() {
  Job& job = shared_.job;
  if (!shared_.has_begun) {  // Nobody is recruited before that.
    shared_.has_begun = true;
    job.begin(*this);
    shared_.count_finished();
  }
  while (!shared_.is_over && (next_ || await_task())) {
    const auto [item, tile, notice] = std::exchange(next_, std::nullopt).value();
    job.run(item, tile, *this);
    if (notice != nullptr && --std::atomic_ref(notice->unfinished_tiles) > 0) continue;
    job.finish(item, *this);
    shared_.count_finished();
  }
  --shared_.workers;
}

void WorkBoard::Worker::post(std::uint32_t item, std::size_t tiles) {
  ++shared_.unfinished_items;
  if (tiles == 1 && !next_) {
    next_ = {item, {}, nullptr};
    return;
  }
  Notice& notice = shared_.notices[shared_.posted_notices++];
  std::uint64_t open = first_tiles(tiles);
  if (!next_) {
    next_ = {item, {choose(open, tiles), tiles}, &notice};
    open -= std::uint64_t{1} << next_->tile.index;
  }
  notice.item = item;
  notice.open_tiles = open;
  notice.unfinished_tiles = static_cast<std::uint32_t>(tiles);
  std::atomic_ref(notice.tiles).store(static_cast<std::uint32_t>(tiles), std::memory_order_release);
  recruit(std::popcount(open));
}

// It takes its own tiles from the front, and others' from the back, where their owner comes last.
std::size_t WorkBoard::Worker::choose(std::uint64_t open_tiles, std::size_t tiles) const {
  const std::size_t home = thread_ % shared_.threads;
  const auto tiles_before = [&](std::size_t other) {
    return open_tiles & first_tiles(divide_up(other * tiles, shared_.threads));
  };
  const std::uint64_t earlier = tiles_before(home);
  if (const std::uint64_t own = tiles_before(home + 1) - earlier; own != 0) {
    return std::countr_zero(own);
  }
  return std::bit_width(earlier != 0 ? earlier : open_tiles) - 1;
}

// Takes a tile of the oldest item that has one open.
bool WorkBoard::Worker::take_task() {
  for (; first_open_ < shared_.notices.size(); ++first_open_) {
    Notice& notice = shared_.notices[first_open_];
    const std::size_t tiles = std::atomic_ref(notice.tiles).load(std::memory_order_acquire);
    if (tiles == 0) break;
    const std::atomic_ref open_tiles(notice.open_tiles);
    for (std::uint64_t open = open_tiles; open != 0;) {
      const std::size_t index = choose(open, tiles);
      if (!open_tiles.compare_exchange_weak(open, open - (std::uint64_t{1} << index))) continue;
      next_ = {notice.item, {index, tiles}, &notice};
      return true;
    }
  }
  return false;
}

// Giving up is safe, since whoever posts an item looks for open tiles afterwards.
bool WorkBoard::Worker::await_task() {
  // A thread that has left takes tens of microseconds to come back, and at times milliseconds. So
  // it stays for long, but soon lets other threads have its core.
  constexpr std::chrono::microseconds kUntilYielding{10}, kUntilLeaving{1000};
  if (take_task()) return true;
  for (const Instant start = Instant::clock::now();
       !shared_.is_over && first_open_ < shared_.notices.size();) {
    if (take_task()) return true;
    const auto waited = Instant::clock::now() - start;
    if (waited > kUntilLeaving) break;
    waited > kUntilYielding ? std::this_thread::yield() : relax();
  }
  return false;
}

void WorkBoard::Worker::recruit(std::size_t count) {
  for (std::size_t present = shared_.workers; count > 0 && present < shared_.threads;) {
    if (!shared_.workers.compare_exchange_weak(present, present + 1)) continue;
    crew_.recruit();
    ++present;
    --count;
  }
}

}  // namespace copse::detail
