#include "nn/kfac/schedule.h"

#include <algorithm>
#include <cmath>

#include "runtime/support/fail.h"

namespace copse::detail::kfac {
namespace {

/// The rate of the damping's decay: the fraction of the gap to `last` that each update closes.
double pace(const KfacOptions::Damping& damping, Index steps) {
  if (damping.first == damping.last) return 0;
  return 2 * std::log10(damping.first / damping.last) / static_cast<double>(steps);
}

template <class Number>
void require(bool holds, const char* option, const Number& value, std::string_view rule) {
  if (!holds) fail("kfac", "{} is {}, but must be {}", option, value, rule);
}

void check_damping(const char* option, const KfacOptions::Damping& damping, Index steps) {
  const auto [first, last] = damping;
  require(first >= 0 && std::isfinite(first), option, first, "finite and at least 0");
  if (first == last) return;
  require(last > 0 && last < first, option, fmt::format("{} to {}", first, last),
          "constant, or fall to a positive value");
  require(pace(damping, steps) <= 1, "damping_steps", steps, "larger for so steep a fall");
}

}  // namespace

void check_ranges(const KfacOptions& options) {
  constexpr Index kMostSteps = Index{1} << 31U;
  const auto count = [&](const char* option, Index value, Index least) {
    require(value >= least && value < kMostSteps, option, value,
            fmt::format("at least {} and below {}", least, kMostSteps));
  };
  count("largest_order", options.largest_order, 0);
  count("damping_steps", options.damping_steps, 1);
  count("first_interval", options.first_interval, 1);
  count("last_interval", options.last_interval, 1);
  count("interval_steps", options.interval_steps, 1);
  count("compute_interval", options.compute_interval, 1);
  count("delay", options.delay, 0);
  check_damping("input_damping", options.input_damping, options.damping_steps);
  check_damping("error_damping", options.error_damping, options.damping_steps);
  require(options.decay >= 0 && options.decay < 1, "decay", options.decay,
          "at least 0 and below 1");
  require(options.table_damping >= 0 && std::isfinite(options.table_damping), "table_damping",
          options.table_damping, "finite and at least 0");
  require(options.learning_rate_factor > 0 && std::isfinite(options.learning_rate_factor),
          "learning_rate_factor", options.learning_rate_factor, "finite and positive");
  require(options.kl_clip > 0, "kl_clip", options.kl_clip, "positive");
  require(options.step_clip > 0, "step_clip", options.step_clip, "positive");
}

Dampings dampings_at(const KfacOptions& options, Index step, UseKind kind) {
  const double scale = kind == UseKind::lookup ? options.table_damping : 1;
  const Index moves = step / options.compute_interval + 1;
  const auto now = [&](const KfacOptions::Damping& damping) {
    const double left = std::pow(1 - pace(damping, options.damping_steps), moves);
    return scale * (damping.last + (damping.first - damping.last) * left);
  };
  return {now(options.input_damping), now(options.error_damping)};
}

Index interval_at(const KfacOptions& options, Index step) {
  const Index steps = options.interval_steps, done = std::min(step, steps);
  return (options.first_interval * (steps - done) + options.last_interval * done) / steps;
}

bool refreshes_at(const KfacOptions& options, Index step, bool begun) {
  return step % options.compute_interval == 0 && (!begun || step % interval_at(options, step) == 0);
}

}  // namespace copse::detail::kfac
