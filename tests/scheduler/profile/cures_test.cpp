// Every cure that a profile can suggest must work. bench/cures.cpp has the models.

#include "bench/cures.h"

#include <set>

#include <doctest/doctest.h>

#include "scheduler/profile/cures.h"
#include "tests/scheduler/profile/estimates.h"

namespace copse {
namespace {

Profile profile_of(const bench::CureTrial& trial, bool cured) {
  const bench::Writing writing = trial.write(cured);
  ExecutorOptions options = writing.options;
  options.threads = 1;
  Executor executor(options);
  return bench::profile_run(executor, writing);
}

/// The count that a cause's cure is to lower.
double burden(Finding::Cause cause, const Profile& profile) {
  using enum Finding::Cause;
  switch (cause) {
    case overhead:
      return static_cast<double>(profile.recorded_ops);
    case cells:
      return static_cast<double>(profile.recorded_ops * profile.kernels);
    case table:
    case kept:
      return static_cast<double>(profile.peak_bytes);
    case recomputed:
    case repeats:
      return profile.flops;
    default:
      return static_cast<double>(profile.kernels);
  }
}

}  // namespace

TEST_CASE("each cure ends its finding, lowers the work and raises the score") {
  std::set<std::string> suggested;
  for (const bench::CureTrial& trial : bench::cure_trials()) {
    const Profile before = profile_of(trial, false), after = profile_of(trial, true);
    INFO(trial.name, "\n", before, "\n", after);
    REQUIRE_FALSE(before.findings.empty());
    const Finding& finding = before.findings.front();
    CHECK(finding.cause == trial.cause);
    suggested.insert(finding.suggestion);
    for (const Finding& left : after.findings) {
      const bool persists = left.cause == finding.cause && left.suggestion == finding.suggestion;
      CHECK_FALSE(persists);
    }
    CHECK(burden(trial.cause, after) < 0.8 * burden(trial.cause, before));
    CHECK(estimated_efficiency(after) > estimated_efficiency(before));

    const double speedup = before.estimated_seconds / after.estimated_seconds;
    CHECK(speedup > 1.1);
    CHECK(finding.speedup < 1.5 * speedup);
    CHECK(finding.speedup > speedup / 4);
  }
  CHECK(suggested == std::set<std::string>(detail::cure::kAll.begin(), detail::cure::kAll.end()));
}

}  // namespace copse
