#include "scheduler/profile/estimate.h"

#include <algorithm>
#include <numbers>

namespace copse::detail {
namespace {

/// The least that the whole time can be, in the units of `cost`, given how the clock split it.
/// Counts cannot see the caller's own code, so this keeps a slow run from scoring well. It goes by
/// the ratio of the stages, from which the speed of the machine cancels.
double least_by_clock(const Cost& cost, double necessary, const Profile::Seconds& seconds) {
  // Two runs that are each within this of the clock are in the right order if one takes twice as
  // long. Within it the estimate stands, and is repeatable.
  constexpr double kTolerance = std::numbers::sqrt2;
  return ratio(seconds.total(), seconds.execute) *
         std::max(cost.execution() / kTolerance, necessary);
}

}  // namespace

void Estimate::add(const Cost& cost, std::size_t threads) {
  cost_ += cost;
  const double running = cost.execution() - cost.updates;
  plan_time_ += running;
  thread_time_ += running * static_cast<double>(threads);
}

Estimate& Estimate::operator+=(const Estimate& other) {
  cost_ += other.cost_;
  plan_time_ += other.plan_time_;
  thread_time_ += other.thread_time_;
  return *this;
}

void Estimate::conclude(double repeated, bool is_timed, Profile& profile) const {
  const double work = cost_.necessary, necessary = (1 - repeated) * work;
  const double whole =
      std::max(cost_.total(), is_timed ? least_by_clock(cost_, necessary, profile.seconds) : 0);
  const double unexplained = whole - cost_.total();
  profile.shares = {.necessary = ratio(necessary, whole),
                    .recording = ratio(cost_.recording, whole),
                    .planning = ratio(cost_.planning, whole),
                    .small_steps = ratio(cost_.small_steps, whole),
                    .idle_threads = ratio(cost_.idle_threads, whole),
                    .data_movement = ratio(cost_.data_movement, whole),
                    .needless = ratio(cost_.needless + repeated * work, whole),
                    .updates = ratio(cost_.updates, whole),
                    .unexplained = ratio(unexplained, whole)};
  profile.efficiency = profile.shares.necessary;
  profile.estimated_seconds = cost_.total() / 1e9;
  profile.threads_used = ratio(thread_time_, plan_time_);

  using Limit = std::pair<TimeBound, double>;
  const std::initializer_list<Limit> limits{
      {TimeBound::arithmetic, work},
      {TimeBound::memory, cost_.data_movement + cost_.needless + cost_.updates},
      {TimeBound::front_end, cost_.front_end() + unexplained},
      {TimeBound::parallelism, cost_.small_steps + cost_.idle_threads}};
  profile.bound = std::ranges::max(limits, {}, &Limit::second).first;
}

}  // namespace copse::detail
