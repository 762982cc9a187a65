#pragma once

// All the advice that a profile can give. For each, bench/cures.cpp has a model before and after,
// which a test and a benchmark hold to it.

#include <array>

namespace copse::detail::cure {

inline constexpr const char* kWait =
    "Record the samples under for_each_sample, so that they wait for each other's reads.";
inline constexpr const char* kMoreWaiting = "Run more samples at once.";
inline constexpr const char* kOneBackward = "Sum the samples' losses, and call backward once.";
inline constexpr const char* kRows =
    "Make what varies in length the rows of a matrix, even if that has one column.";
inline constexpr const char* kShareWeight =
    "If the model allows, share one weight, and add an embedding of what differs.";
inline constexpr const char* kWiden = "Raise parallel_iterations, if memory allows.";
inline constexpr const char* kAutomatic = "Use Policy::automatic.";
inline constexpr const char* kMoreSamples = "Put more samples in each graph.";
inline constexpr const char* kMatrix =
    "Hold the vectors that go through the same ops as the rows of one matrix, so that each op is "
    "recorded once for them all.";
inline constexpr const char* kTrace = "Wrap the function that has these ops in a Traced.";
inline constexpr const char* kFuse = "Turn fusion on and check_finite off.";
inline constexpr const char* kLookUpFirst =
    "Look up the rows that a sample needs first, and compute on those. For an L2 penalty, use the "
    "optimizer's l2.";
inline constexpr const char* kEvaluate =
    "Use Graph::evaluate in place of Graph::infer where a backward pass or more reads follow.";
inline constexpr const char* kInfer =
    "Read the results with Graph::infer, which reuses the memory of all other values.";
inline constexpr const char* kStore =
    "Keep the states of subtrees in a ValueStore, and find them there.";

inline constexpr std::array kAll{kWait,  kMoreWaiting, kOneBackward, kRows,   kShareWeight,
                                 kWiden, kAutomatic,   kMoreSamples, kMatrix, kTrace,
                                 kFuse,  kLookUpFirst, kEvaluate,    kInfer,  kStore};

}  // namespace copse::detail::cure
