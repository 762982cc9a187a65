#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <nlohmann/json.hpp>

namespace bench {

/// A tree of scans and joins, with children before their parents.
struct QueryPlan {
  static constexpr std::int64_t kFeatures = 32, kKinds = 5;

  std::size_t size() const { return kinds.size(); }
  std::span<const float> features(std::size_t node) const {
    return std::span(rows).subspan(node * kFeatures, kFeatures);
  }
  /// Children count from 1, and none is 0.
  std::int64_t left(std::size_t node) const { return triples[3 * node + 1]; }
  std::int64_t right(std::size_t node) const { return triples[3 * node + 2]; }

  std::vector<float> rows;
  std::vector<std::int64_t> triples;  ///< Each node and its children.
  std::vector<std::int64_t> kinds;
  float cost;
};

inline QueryPlan read_plan(const nlohmann::json& sample) {
  return {sample.at("rows"), sample.at("triples"), sample.at("kinds"), sample.at("target")};
}

}  // namespace bench
