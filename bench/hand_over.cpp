#include "bench/hand_over.h"

#include <atomic>
#include <chrono>
#include <thread>

#include <benchmark/benchmark.h>

#include "runtime/support/clock.h"
#include "runtime/support/work_board.h"

namespace bench {
namespace {

using copse::detail::Instant;
using copse::detail::Tile;
using copse::detail::WorkBoard;

/// A chain of items with two tiles each. A tile waits for the other, so each needs both threads.
class Relay final : public WorkBoard::Job {
 public:
  explicit Relay(std::uint32_t items) : items_(items) {}

  Instant first_ended, last_ended;

 private:
  void begin(WorkBoard::Worker& worker) override { worker.post(0, 2); }
  void run(std::uint32_t item, Tile /*tile*/, WorkBoard::Worker& /*worker*/) override {
    for (++started_; started_ < 2 * (item + 1);) continue;
  }
  void finish(std::uint32_t item, WorkBoard::Worker& worker) override {
    if (item == 0) first_ended = Instant::clock::now();
    if (item + 1 < items_) return worker.post(item + 1, 2);
    last_ended = Instant::clock::now();
  }

  std::uint32_t items_;
  std::atomic<std::uint32_t> started_ = 0;
};

/// Times a relay's first item, for which a thread must wake, or each of its later ones.
void relay(benchmark::State& state, bool wakes) {
  using copse::detail::ThreadTeam;
  constexpr std::uint32_t kLaterItems = 1000;
  if (ThreadTeam::usable(0) < 2) return state.SkipWithError("it needs two cores");
  ThreadTeam team(2);
  WorkBoard board;
  while (state.KeepRunning()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    Relay job(1 + kLaterItems);
    const Instant start = Instant::clock::now();
    board.run(job, 1 + kLaterItems, team, 2);
    using copse::detail::seconds_between;
    state.SetIterationTime(wakes ? seconds_between(start, job.first_ended)
                                 : seconds_between(job.first_ended, job.last_ended) / kLaterItems);
  }
}

}  // namespace

void register_hand_overs() {
  for (const bool wakes : {false, true}) {
    benchmark::RegisterBenchmark(wakes ? "wake" : "hand_over", relay, wakes)
        ->UseManualTime()
        ->Iterations(1)
        ->Repetitions(101)
        ->ReportAggregatesOnly();
  }
}

}  // namespace bench
