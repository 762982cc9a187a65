#pragma once

// The small parts of a training loop. None has any state, so a resumed run needs only its counts.

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <span>
#include <vector>

#include <copse/error.h>
#include <copse/shape.h>

namespace copse::training {

/// The numbers below `count`, in an order that depends only on the arguments, on any platform.
std::vector<Index> shuffled_order(Index count, std::uint64_t seed, Index epoch);

/// Views of `size` consecutive items each, of which the last has the remainder. The items must
/// outlive them, so a temporary is not accepted.
template <std::ranges::contiguous_range Items>
requires std::ranges::borrowed_range<Items>
auto batches(Items&& items, Index size) {
  if (size < 1) throw Error("batches: the size must be at least 1, but is " + std::to_string(size));
  using View = std::span<const std::ranges::range_value_t<Items>>;
  std::vector<View> views;
  for (View rest(items); !rest.empty(); rest = rest.subspan(views.back().size())) {
    views.push_back(rest.first(std::min(static_cast<std::size_t>(size), rest.size())));
  }
  return views;
}

// Schedules give a factor for `Optimizer::set_rate_factor` at a step, counted from 0. Multiply them
// to combine them.

/// Rises evenly from `1 / steps` to 1 over the first `steps`, and stays there.
double warm_up(Index step, Index steps);
/// Starts at 1, and is multiplied by `factor` after each `interval` steps.
double step_decay(Index step, Index interval, double factor = 0.1);
/// Falls from 1 to `last` along half a cosine over `steps`, and stays there.
double cosine_decay(Index step, Index steps, double last = 0);

}  // namespace copse::training
