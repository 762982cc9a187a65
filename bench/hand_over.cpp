#include "bench/hand_over.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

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

/// What the second thread is doing when an item is posted.
enum class Helper : std::uint8_t { waiting, leaving, asleep };

void relay(benchmark::State& state, Helper helper) {
  using copse::detail::seconds_between;
  using copse::detail::ThreadTeam;
  constexpr std::uint32_t kLaterItems = 1000;
  if (ThreadTeam::usable(0) < 2) return state.SkipWithError("it needs two cores");
  ThreadTeam team(2);
  WorkBoard board;
  while (state.KeepRunning()) {
    Relay earlier(1), job(1 + kLaterItems);
    board.run(earlier, 1, team, 2);
    if (helper == Helper::asleep) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const Instant start = Instant::clock::now();
    board.run(job, 1 + kLaterItems, team, 2);
    state.SetIterationTime(helper == Helper::waiting
                               ? seconds_between(job.first_ended, job.last_ended) / kLaterItems
                               : seconds_between(start, job.first_ended));
  }
}

}  // namespace

void register_hand_overs() {
  for (const auto& [name, helper] :
       {std::pair("hand_over", Helper::waiting), std::pair("recruit", Helper::leaving),
        std::pair("wake", Helper::asleep)}) {
    benchmark::RegisterBenchmark(name, relay, helper)
        ->UseManualTime()
        ->Iterations(1)
        ->Repetitions(101)
        ->ReportAggregatesOnly();
  }
}

}  // namespace bench
