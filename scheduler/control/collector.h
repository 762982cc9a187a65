#pragma once

#include <algorithm>
#include <cstddef>

#include "runtime/tape/evaluator.h"

namespace copse::detail {

/// Finds the moments at which a graph can free what its samples have released. Their nodes are
/// interleaved on the tape, so none may hold any then. Once the graph has grown enough, it
/// *gathers* them: a sample that releases sits out the rounds until all the others have released
/// too.
class Collector {
 public:
  /// How one sample stands with it.
  enum class Standing {
    busy,
    gathered,
    straggling,  ///< It has not released since a gathering gave up waiting for it.
  };

  bool is_gathering() const { return is_gathering_; }
  void note_release() { has_garbage_ = true; }

  /// Call it after each round, with a reference to the standing of each sample under way. If it
  /// returns true, they are all gathered, and the caller drops what was released.
  template <class Standings>
  bool is_time_to_collect(const Evaluator& evaluator, Standings standings) {
    if (!has_garbage_) return false;
    if (!is_gathering_) {
      if (!evaluator.has_outgrown() || std::ranges::count(standings, Standing::straggling) > 0) {
        return false;
      }
      is_gathering_ = true;
      rounds_waited_ = 0;
    }
    if (std::ranges::count(standings, Standing::busy) == 0) {
      is_gathering_ = has_garbage_ = false;
      return true;
    }
    if (++rounds_waited_ > patience_) {
      // Some release seldom or never. Once they all have, the next gathering waits longer.
      std::ranges::replace(standings, Standing::busy, Standing::straggling);
      is_gathering_ = false;
      patience_ = std::min(2 * patience_, kMostPatience);
    }
    return false;
  }

 private:
  static constexpr std::size_t kMostPatience = 1U << 14U;

  bool has_garbage_ = false, is_gathering_ = false;
  std::size_t rounds_waited_ = 0, patience_ = 16;
};

}  // namespace copse::detail
