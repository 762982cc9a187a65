#pragma once

#include <cstdint>
#include <vector>

namespace copse::detail {

struct ParameterState;

enum class UseKind : std::uint8_t {
  product,     ///< The weight times a vector.
  transposed,  ///< A vector times the weight.
  lookup,      ///< One row of it.
};

/// Uses of a weight that ran together, on the way to a loss.
struct Uses {
  UseKind kind;
  const ParameterState* bias = nullptr;  ///< The one that each of them added.
  /// For each, the gradient of its result, and then its input unless it is a lookup.
  std::vector<float> vectors;
  std::vector<std::uint32_t> table_rows;  ///< For each lookup.
  /// For each, its sample. The samples of different backward passes differ.
  std::vector<std::uint64_t> samples;
};

/// What went into a parameter's gradient: one use for each recorded node, whatever was merged.
struct UseLog {
  std::vector<Uses> uses;
  /// Whether some of the gradient came by a way that is neither a use nor that of a use's bias.
  bool used_otherwise = false;
  /// Whether a graph told its samples apart.
  bool has_samples = false;
  std::uint32_t passes = 0;
};

}  // namespace copse::detail
