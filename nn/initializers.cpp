// The standard's distributions differ between libraries, so these make their own from Philox.

#include <cmath>
#include <numbers>

#include <copse/parameter_set.h>

#include "runtime/support/fail.h"
#include "runtime/support/philox.h"

namespace copse::init {
namespace {

/// A tensor of `draw(u, v)`, each from two independent numbers uniform between 0 and 1, exclusive.
template <class Draw>
Tensor random_tensor(const Shape& shape, std::uint64_t seed, const Draw& draw) {
  const auto unit = [](std::uint32_t bits) { return (bits + 0.5) * 0x1p-32; };
  const auto low = static_cast<std::uint32_t>(seed), high = static_cast<std::uint32_t>(seed >> 32U);
  Tensor tensor(shape);
  std::uint32_t position = 0;
  for (float& value : tensor.values()) {
    const auto bits = detail::philox({position++, 0, 0, 0}, low, high);
    value = static_cast<float>(draw(unit(bits[0]), unit(bits[1])));
  }
  return tensor;
}

void check_scale(const char* where, float scale) {
  if (!(scale >= 0 && std::isfinite(scale))) {
    detail::fail(where, "the scale {} is negative or not finite", scale);
  }
}

}  // namespace

Initializer constant(float value) {
  return [value](const Shape& shape, std::uint64_t /*seed*/) {
    return Tensor(shape, std::vector(shape.size(), value));
  };
}

Initializer uniform(float limit) {
  check_scale("uniform", limit);
  return [limit](const Shape& shape, std::uint64_t seed) {
    return random_tensor(shape, seed, [&](double u, double /*v*/) { return limit * (2 * u - 1); });
  };
}

Initializer normal(float deviation) {
  check_scale("normal", deviation);
  return [deviation](const Shape& shape, std::uint64_t seed) {
    return random_tensor(shape, seed, [&](double u, double v) {  // Box and Muller's transform.
      return deviation * std::sqrt(-2 * std::log(u)) * std::cos(2 * std::numbers::pi * v);
    });
  };
}

Initializer glorot() {
  return [](const Shape& shape, std::uint64_t seed) {
    if (shape.rank() != 2) detail::fail("glorot", "takes a matrix, but got shape {}", shape);
    if (shape.size() == 0) return Tensor(shape);
    return uniform(std::sqrt(6 / static_cast<float>(shape[0] + shape[1])))(shape, seed);
  };
}

}  // namespace copse::init
