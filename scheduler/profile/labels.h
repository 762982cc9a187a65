#pragma once

// What the outputs call the parts of a profile.

#include <array>

#include <copse/profile.h>

namespace copse::detail {

struct ShareLabel {
  double TimeShares::*share;
  const char *key, *name, *meaning;
};

inline constexpr std::array<ShareLabel, 9> kShareLabels{{
    {&TimeShares::necessary, "necessary", "necessary",
     "the model's own work, as if all its steps were large"},
    {&TimeShares::recording, "recording", "recording", "appending each op to the graph"},
    {&TimeShares::planning, "planning", "planning", "merging ops into steps"},
    {&TimeShares::small_steps, "small_steps", "small steps",
     "launching steps, and reading weights for only a few rows"},
    {&TimeShares::idle_threads, "idle_threads", "idle threads",
     "threads in use that had no step to share"},
    {&TimeShares::data_movement, "data_movement", "moving data",
     "loads, stores and copies, and memory beyond the cache"},
    {&TimeShares::needless, "needless", "needless",
     "work done before, or on rows of a table that nothing reads"},
    {&TimeShares::updates, "updates", "updates", "the optimizer's steps"},
    {&TimeShares::unexplained, "unexplained", "unexplained",
     "by the clock: your own code, waiting, or a cold start"},
}};

// These are in the order of their enums.

inline constexpr std::array kCauseKeys{"shapes", "weights",    "reads",    "window",
                                       "policy", "serial",     "overhead", "cells",
                                       "table",  "recomputed", "kept",     "repeats"};
static_assert(kCauseKeys.size() == static_cast<std::size_t>(Finding::Cause::repeats) + 1);

inline constexpr std::array kBoundKeys{"arithmetic", "memory", "front_end", "parallelism"};
inline constexpr std::array kBoundNames{"arithmetic", "memory", "recording and planning",
                                        "too little parallel work"};

constexpr const char* label(const auto& labels, auto value) {
  return labels[static_cast<std::size_t>(value)];
}

}  // namespace copse::detail
