#include "scheduler/profile/diagnosis.h"

#include <algorithm>

#include "scheduler/profile/loose_ops.h"

namespace copse::detail {

void Diagnosis::begin_graph() {
  needless_.begin_graph();
  small_steps_.begin_graph();
  repeats_.begin_graph();
}

void Diagnosis::add(const FinishedRound& round) {
  const Cost cost = price_round(round, needless_.count(round));
  estimate_.add(cost, round.threads);
  if (round.is_continuation) return;
  small_steps_.count(round);
  later_time_ += cost.total();
  const bool examines = is_due(round);
  if (examines || repeats_.is_following()) repeats_.examine(round);
  if (!examines) return;
  const double weight = later_time_ / cost.total();
  examined_time_ += std::exchange(later_time_, 0);
  small_steps_.examine(round, weight);
  examine_loose_ops(round, weight, cases_);
  overhead_.examine(round, cost, weight);
}

// Each time that the run has doubled, and then as often as takes a small part of the time.
bool Diagnosis::is_due(const FinishedRound& round) const {
  constexpr double kShareOfTime = 0.002, kPerRound = 5000, kPerInstruction = 50;  // Nanoseconds.
  const double effort = kPerRound + kPerInstruction * narrow(round.plan.placements.size());
  return later_time_ >= std::min(examined_time_, effort / kShareOfTime);
}

Diagnosis& Diagnosis::operator+=(const Diagnosis& other) {
  estimate_ += other.estimate_;
  cases_ += other.cases_;
  overhead_ += other.overhead_;
  repeats_ += other.repeats_;
  later_time_ += other.later_time_;
  examined_time_ += other.examined_time_;
  return *this;
}

void Diagnosis::conclude(bool is_timed, Profile& profile) const {
  constexpr std::size_t kMostFindings = 5;
  const bool trains = profile.backward.kernels > 0;
  estimate_.conclude(trains ? 0 : repeats_.share(), is_timed, profile);

  const Cost& cost = estimate_.cost();
  const double scale = 1 + ratio(later_time_, examined_time_);
  std::vector<Finding>& findings = profile.findings = cases_.findings(cost.total(), scale);
  const auto report = [&](const std::optional<Finding>& finding) {
    if (finding) findings.push_back(*finding);
  };
  report(overhead_.finding(cost, scale, profile));
  if (!trains) report(repeats_.finding(cost));
  if (findings.empty()) report(overhead_.finding_by_clock(profile));
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
    return std::pair(!finding.suggestion.empty(), finding.cost);
  });
  findings.resize(std::min(findings.size(), kMostFindings));
}

}  // namespace copse::detail
