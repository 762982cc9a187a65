#include "scheduler/profile/casebook.h"

#include <algorithm>

#include <fmt/format.h>

#include "scheduler/profile/finished_round.h"

namespace copse::detail {

CaseId Casebook::find(Cause cause, std::string_view place) {
  auto& by_place = ids_[cause];
  if (const auto found = by_place.find(place); found != by_place.end()) return found->second;
  // The case comes first, so that no id is left without one if memory runs out.
  cases_.push_back({cause, std::string(place)});
  return by_place.emplace(place, cases_.last_id()).first->second;
}

Casebook& Casebook::operator+=(const Casebook& other) {
  for (const Case& added : other.cases_) {
    Case& total = cases_[find(added.cause, added.place)];
    total.counted += added.counted;
    total.sampled += added.sampled;
    total.steps += added.steps;
    total.rows += added.rows;
    if (!total.worsens(added.extent)) continue;
    total.explanation = added.explanation;
    total.cure = added.cure;
  }
  return *this;
}

// One cure usually serves all the places of its cause. So the costliest place is reported with the
// waste of the others, but for those that are findings by themselves.
std::vector<Finding> Casebook::findings(double time, double scale) const {
  const auto waste_of = [&](const Case& each) {
    return Waste{each.counted.time + scale * each.sampled.time,
                 each.counted.saving + scale * each.sampled.saving};
  };
  std::vector<Finding> findings;
  for (const auto& [cause, by_place] : ids_) {
    std::vector<Case> cases;
    for (const auto& [place, id] : by_place) cases.push_back(cases_[id]);
    std::ranges::stable_sort(cases, std::greater(),
                             [&](const Case& each) { return waste_of(each).time; });
    for (; cases.size() > 1 && waste_of(cases.back()).time < kLeastCost * time; cases.pop_back()) {
      cases.front().counted += waste_of(cases.back());
      cases.front().steps += cases.back().steps;
      cases.front().rows += cases.back().rows;
    }
    for (Case& each : cases) {
      if (waste_of(each).time < kLeastCost * time || time == 0) continue;
      if (cause == Cause::reads) {  // Its extent grows with every round, so it is worded only now.
        each.explanation =
            fmt::format("A value read at this place forced {} rounds in one graph.", each.extent);
      }
      if (each.steps > 0) {
        each.explanation +=
            fmt::format(" Steps had {:.1f} rows on average.", each.rows / each.steps);
      }
      findings.push_back(
          make_finding(cause, each.place, each.explanation, each.cure, waste_of(each), time));
    }
  }
  return findings;
}

Finding make_finding(Cause cause, std::string place, std::string explanation, const char* cure,
                     Waste waste, double time) {
  constexpr double kLeastSpeedup = 1.1, kMostSaved = 0.99;
  Finding finding{cause, std::min(ratio(waste.time, time), 1.0), std::move(place),
                  std::move(explanation)};
  const double speedup = 1 / (1 - std::min(ratio(waste.saving, time), kMostSaved));
  if (*cure != 0 && speedup >= kLeastSpeedup) {
    finding.suggestion = cure;
    finding.speedup = speedup;
  }
  return finding;
}

}  // namespace copse::detail
