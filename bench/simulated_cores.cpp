// A `WorkBoard` for more cores than the machine has. The linker takes it instead of the library's.
//
// It runs a job's tiles one after another and times each, while it plays out on a clock of its own
// when each would start and end. Tiles run in the order of that clock, so the job posts its items
// just as it would on real cores. Left out are all that cores cost each other, in moving data and
// in sharing memory, and the help that an idle core gives to the plan of another group.

#include <algorithm>
#include <bit>
#include <deque>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include <tbb/global_control.h>

#include "bench/cores.h"
#include "runtime/support/clock.h"
#include "runtime/support/work_board.h"

namespace copse::detail {
namespace {

/// All times are in seconds.
struct Machine {
  static Machine& get() {
    static Machine machine;
    return machine;
  }
  /// Calls `body`, and returns how long that took on the simulated cores.
  double time(const std::function<void()>& body) const {
    const double start = now();
    body();
    return now() - start;
  }
  double now() const { return seconds_between(start_of_program, Instant::clock::now()) - saved; }

  double hand_over = 0;  ///< Until a waiting core has started what another has posted.
  double recruit = 0;    ///< Likewise for one that has just ended another job.
  double wake = 0;       ///< Likewise for one that sleeps.
  double end_of_last_job = 0;
  double saved = 0;
  std::size_t cores_of_tile = SIZE_MAX;  ///< What a job within the running tile may use.
  Instant start_of_program = Instant::clock::now();
  tbb::global_control any_threads{tbb::global_control::max_allowed_parallelism, 1024};
};

struct LoneCrew final : Crew {
  void recruit() override {}
  void isolate(const std::function<void()>& body) const override { body(); }
};

}  // namespace

struct WorkBoard::Shared {
  struct Item {
    std::uint32_t id;
    std::size_t tiles, started = 0, ended = 0;
    std::size_t poster = 0;
    double posted_at = 0;
  };
  /// A core becomes idle, because it ends a tile of `item` or has woken.
  struct Event {
    bool operator>(const Event& other) const { return time > other.time; }

    double time;
    std::size_t core;
    Item* item;
  };

  /// Returns when the last item would end. Each core that joins takes `delay`, and calls two more.
  double play(std::size_t cores, double delay) {
    for (std::size_t core = 1; core < cores; ++core) {
      events.push({delay * static_cast<double>(std::bit_width(core)), core, nullptr});
    }
    double end = post_by(0, 0, [&](Worker& worker) { job.begin(worker); });
    events.push({end, 0, nullptr});
    while (!events.empty()) {
      const auto [time, core, item] = events.top();
      events.pop();
      if (item != nullptr && ++item->ended == item->tiles) {
        const double posted =
            post_by(core, time, [&, id = item->id](Worker& worker) { job.finish(id, worker); });
        end = std::max(end, posted);
        events.push({posted, core, nullptr});
        continue;
      }
      idle.push_back(core);
      while (!idle.empty() && first_open < items.size()) start_tile(time);
    }
    return end;
  }

  /// Calls code of the job that may post items, and returns when it would end.
  double post_by(std::size_t core, double time, const std::function<void(Worker&)>& body) {
    const std::size_t first = items.size();
    Worker worker(*this, crew, core);
    const double end = time + machine.time([&] { body(worker); });
    for (std::size_t i = first; i < items.size(); ++i) {
      items[i].poster = core;
      items[i].posted_at = end;
    }
    return end;
  }

  void start_tile(double time) {
    Item& item = items[first_open];
    const std::size_t core = idle.back();
    idle.pop_back();
    const Tile tile{item.started++, item.tiles};
    if (item.started == item.tiles) ++first_open;

    const std::size_t share = std::max<std::size_t>(all_cores / item.tiles, 1);
    const std::size_t outer_share = std::exchange(machine.cores_of_tile, share);
    Worker worker(*this, crew, core);
    const double length = machine.time([&] { job.run(item.id, tile, worker); });
    machine.cores_of_tile = outer_share;
    const double start =
        std::max(time, item.posted_at + (core == item.poster ? 0 : machine.hand_over));
    events.push({start + length, core, &item});
  }

  Job& job;
  std::size_t all_cores;  ///< Those that the job leaves idle go to the jobs within its tiles.
  Machine& machine = Machine::get();
  LoneCrew crew;
  std::deque<Item> items;
  std::size_t first_open = 0;
  std::vector<std::size_t> idle;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events;
};

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): the library declares it.
void WorkBoard::run(Job& job, std::size_t /*most_items*/, ThreadTeam& team, std::size_t threads) {
  Machine& machine = Machine::get();
  const double start = machine.now();
  const std::size_t cores = std::min(team.size(), machine.cores_of_tile);
  const bool is_outermost = machine.cores_of_tile == SIZE_MAX;
  // oneTBB's threads look for work about as long as waking takes, before they sleep.
  const bool are_awake = is_outermost && start - machine.end_of_last_job < machine.wake;
  const double length =
      Shared{job, cores}.play(std::min(threads, cores), are_awake ? machine.recruit : machine.wake);
  machine.saved += machine.now() - start - length;
  if (is_outermost) machine.end_of_last_job = machine.now();
}

void WorkBoard::Worker::post(std::uint32_t item, std::size_t tiles) {
  shared_.items.push_back({item, tiles});
}

}  // namespace copse::detail

void bench::add_core_options(CLI::App& app) {
  auto& machine = copse::detail::Machine::get();
  app.add_option("--hand-over", machine.hand_over, "Seconds for a waiting core to take a tile");
  app.add_option("--recruit", machine.recruit, "Seconds for a core that has just ended a job");
  app.add_option("--wake", machine.wake, "Seconds for a sleeping core to take a tile");
}

double bench::seconds_saved_by_cores() { return copse::detail::Machine::get().saved; }
