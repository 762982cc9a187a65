#pragma once

// A theorem prover's pattern: each new node is built on two earlier ones, and is scored at once.
// torch_search_worker.py repeats these definitions.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "bench/initial_weights.h"

namespace bench {

/// A state is the layer norm of a two-layer net over a node's features and its parents' states. Its
/// first element is the score. The first nodes are axioms, whose states are their features.
struct Proof {
  static constexpr std::int64_t kState = 32, kHidden = 256, kAxioms = 64, kSymbols = 1024;

  std::span<const float> features(std::int64_t node) const {
    return std::span(symbols).subspan(node % kSymbols * kState, kState);
  }
  /// One of the nodes below `known`.
  static std::int64_t parent(std::int64_t node, int side, std::int64_t known) {
    constexpr std::int64_t kPrime = 2147483647, kMultiplier = 1327217885;
    const std::int64_t draw = 2 * node + side;
    return (draw * draw % kPrime * kMultiplier % kPrime) * known / (kPrime + 1);
  }

  /// Times a pass, in which `score(first node, their scores)` is called for each `batch` of nodes.
  template <class Score>
  nlohmann::json run_pass(const Score& score) const {
    using Clock = std::chrono::steady_clock;
    std::vector<float> scores(batch), seconds(nodes / batch);
    double loss = 0, wall = 0;
    std::int64_t first = kAxioms;
    Clock::time_point last = Clock::now();
    for (float& of_call : seconds) {
      score(std::exchange(first, first + batch), std::span(scores));
      for (const float each : scores) loss += each * each;
      const Clock::time_point now = Clock::now();
      wall += of_call = std::chrono::duration<float>(now - std::exchange(last, now)).count();
    }
    const auto slow = seconds.begin() + std::ssize(seconds) * 99 / 100;
    std::ranges::nth_element(seconds, slow);
    return {{"samples", first - kAxioms},
            {"batches", seconds.size()},
            {"loss", loss / static_cast<double>(first - kAxioms)},
            {"seconds", {{"wall", wall}, {"p99", *slow}}}};
  }

  std::int64_t nodes = 1'000'000, batch = 1;
  std::vector<float> symbols = initial_weights("symbols", kSymbols* kState, 1);
};

}  // namespace bench
