#include "bench/initial_weights.h"

#include <cmath>

namespace bench {

std::vector<float> initial_weights(std::string_view name, std::int64_t size,
                                   std::int64_t last_extent) {
  constexpr std::int64_t kPrime = 2147483647;
  constexpr std::int64_t kMultiplier = 1327217885;
  std::int64_t start = 0;
  for (const char letter : name) start = (start * 131 + letter) % kPrime;

  // Embeddings are of order 1. Other weights are scaled so that a product keeps that variance.
  const double limit =
      name == "embedding.weight" ? 1 : std::sqrt(3 / static_cast<double>(last_extent));
  std::vector<float> values(size);
  for (std::int64_t i = 0; i < size; ++i) {
    const std::int64_t scattered = (start + i) * (start + i) % kPrime * kMultiplier % kPrime;
    values[i] = static_cast<float>(limit * (2 * static_cast<double>(scattered) / kPrime - 1));
  }
  return values;
}

}  // namespace bench
