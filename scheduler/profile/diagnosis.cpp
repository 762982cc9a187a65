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
  round_time_ += cost.total();
  if (!can_afford(round, cost.total())) return;
  examined_time_ += cost.total();
  small_steps_.examine(round);
  overhead_.examine(round, cost);
  examine_loose_ops(round, cases_);
  repeats_.examine(round);
}

// Rounds earn credit, and examining them spends it. It comes in bursts, since only neighbouring
// rounds show what they repeat.
bool Diagnosis::can_afford(const FinishedRound& round, double time) {
  constexpr double kShareOfTime = 0.002, kPerRound = 500, kPerInstruction = 50, kPerNode = 12;
  credit_ = std::min(credit_ + kShareOfTime * time, kBurst);
  is_examining_ = is_examining_ ? credit_ > 0 : credit_ == kBurst;
  if (!is_examining_) return false;
  credit_ -= kPerRound + kPerInstruction * narrow(round.plan.placements.size()) +
             kPerNode * std::min(narrow(round.recorded.nodes), Repeats::kMostNodes);
  return true;
}

Diagnosis& Diagnosis::operator+=(const Diagnosis& other) {
  estimate_ += other.estimate_;
  cases_ += other.cases_;
  overhead_ += other.overhead_;
  repeats_ += other.repeats_;
  round_time_ += other.round_time_;
  examined_time_ += other.examined_time_;
  return *this;
}

void Diagnosis::conclude(bool is_timed, Profile& profile) const {
  constexpr std::size_t kMostFindings = 5;
  const bool trains = profile.backward.kernels > 0;
  estimate_.conclude(trains ? 0 : repeats_.share(), is_timed, profile);

  const Cost& cost = estimate_.cost();
  const double scale = ratio(round_time_, examined_time_);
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
