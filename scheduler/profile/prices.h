#pragma once

// What the profile takes each thing to cost, in nanoseconds on one reference core. The prices are
// a least-squares fit to the workloads of `./dev bench estimates`, which shows how well they hold.
// They decide nothing but the profile.

#include "scheduler/profile/finished_round.h"

namespace copse::detail {

/// Estimated time, by where it goes. `TimeShares` describes the parts.
struct Cost {
  double kernels() const { return necessary + data_movement + needless; }
  double execution() const { return kernels() + small_steps + idle_threads + updates; }
  double front_end() const { return recording + planning; }
  double total() const { return front_end() + execution(); }
  Cost& operator+=(const Cost& other);

  double necessary = 0, data_movement = 0, needless = 0, small_steps = 0, idle_threads = 0,
         updates = 0;
  double recording = 0, planning = 0;
};

/// All of a round. The work of the instructions in `needless`, which is sorted, counts as that.
Cost price_round(const FinishedRound& round, std::span<const ValueId> needless);
double price_update(std::size_t elements, const DeviceSpeed& speed);

// Parts of that, for the diagnosis to blame.

/// Running an instruction within a large step, on the round's threads.
double price_work(const FinishedRound& round, ValueId id);
/// What a step costs however few its rows are: planning it, launching it, and waiting for its
/// weights.
double price_small_step(const FinishedRound& round, const Step& step);
/// What a round costs however few its steps are.
double price_empty_round(const FinishedRound& round);
/// Recording and planning so many nodes that are vectors, and are in no cell.
double price_loose_nodes(const FinishedRound& round, double count);
/// Writing so many bytes of values, beyond what that costs while they fit the cache.
double price_footprint(const FinishedRound& round, double bytes);

}  // namespace copse::detail
