#pragma once

// Programs that a user can grow, each along one axis. The work of each is in proportion to its
// size.

#include <span>
#include <string_view>

#include <copse/executor.h>

namespace bench {

enum class Ending { evaluate, infer, backward };

struct GrowthAxis {
  std::string_view name;
  copse::Index size;  ///< Enough to outgrow the nearest caches.
  /// Records and runs the program, ending each of its rounds in that way.
  void (*run)(copse::Executor& executor, Ending ending, copse::Index size);
};

std::span<const GrowthAxis> growth_axes();

}  // namespace bench
