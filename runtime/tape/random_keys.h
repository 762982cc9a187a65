#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "runtime/support/fail.h"
#include "runtime/support/flat_map.h"
#include "runtime/tape/evaluator.h"

namespace copse::detail {

/// What makes one draw of random numbers differ from all others. Nothing in it depends on how
/// samples are batched, so neither do the numbers.
struct RandomKey {
  std::uint64_t seed;
  std::uint32_t step, sample;
  std::uint32_t ordinal;  ///< How many draws the sample has made before this one.
};

/// Hands out the keys of one graph's draws.
class RandomKeys {
 public:
  void set_step(std::uint32_t step) {
    if (is_pinned_) {
      fail("set_random_step",
           "all groups of a batch have one step; use ParallelOptions::random_step");
    }
    step_ = step;
  }
  /// Sets a step that cannot be changed until the keys are cleared.
  void pin_step(std::uint32_t step) {
    step_ = step;
    is_pinned_ = true;
  }
  /// Unless a step has been set, the first draw takes the executor's next one.
  RandomKey next(Evaluator& evaluator, std::uint32_t sample, std::uint32_t draws) {
    if (!step_) step_ = evaluator.next_random_step();
    std::uint32_t& drawn = draws_by_sample_[sample];
    return {evaluator.random_seed(), *step_, sample, std::exchange(drawn, drawn + draws)};
  }
  void clear() {
    step_.reset();
    is_pinned_ = false;
    recycle(draws_by_sample_);
  }

 private:
  std::optional<std::uint32_t> step_;
  bool is_pinned_ = false;
  FlatMap<std::uint64_t, std::uint32_t> draws_by_sample_;
};

}  // namespace copse::detail
