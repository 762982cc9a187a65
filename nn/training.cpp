#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include <copse/training.h>

#include "runtime/support/fail.h"

namespace copse::training {
namespace {

void require_at_least(Index least, Index value, const char* function, const char* role) {
  if (value < least) {
    detail::fail(function, "{} must be at least {}, but is {}", role, least, value);
  }
}

void require_factor(double value, const char* function) {
  if (!(value >= 0 && std::isfinite(value))) {
    detail::fail(function, "the factor {} is negative or not finite", value);
  }
}

}  // namespace

// The C++ standard fixes the output of this generator, but not the algorithm of `std::shuffle`.
std::vector<Index> shuffled_order(Index count, std::uint64_t seed, Index epoch) {
  require_at_least(0, count, "shuffled_order", "the count");
  std::seed_seq sequence{seed, seed >> 32U, static_cast<std::uint64_t>(epoch)};
  std::mt19937_64 random(sequence);
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t left = order.size(); left > 1; --left) {
    std::swap(order[left - 1], order[random() % left]);
  }
  return order;
}

double warm_up(Index step, Index steps) {
  require_at_least(0, step, "warm_up", "the step");
  require_at_least(0, steps, "warm_up", "the number of steps");
  return step < steps ? static_cast<double>(step + 1) / static_cast<double>(steps) : 1;
}

double step_decay(Index step, Index interval, double factor) {
  require_at_least(0, step, "step_decay", "the step");
  require_at_least(1, interval, "step_decay", "the interval");
  require_factor(factor, "step_decay");
  const Index decays = step / interval;
  return std::pow(factor, static_cast<double>(decays));
}

double cosine_decay(Index step, Index steps, double last) {
  require_at_least(0, step, "cosine_decay", "the step");
  require_at_least(1, steps, "cosine_decay", "the number of steps");
  require_factor(last, "cosine_decay");
  const double done = static_cast<double>(std::min(step, steps)) / static_cast<double>(steps);
  return std::lerp(last, 1, (1 + std::cos(std::numbers::pi * done)) / 2);
}

}  // namespace copse::training
