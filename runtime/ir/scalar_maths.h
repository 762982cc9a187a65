#pragma once

// What each `ElementFunction` means for one element, on any device. A truth value is 0 or 1, and a
// function of one operand ignores `b`.

#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>

#include <copse/shape.h>

#include "runtime/ir/computation.h"
#include "runtime/support/portable.h"

namespace copse::detail {

template <class Number>
COPSE_PORTABLE bool is_nan(Number x) {
  if constexpr (std::floating_point<Number>) return std::isnan(x);
  return false;
}

template <std::floating_point Real>
COPSE_PORTABLE Real normal_cdf(Real x) {
  return std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2;
}

/// The normal distribution's density at 0.
constexpr double kNormalPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

template <std::floating_point Real>
COPSE_PORTABLE Real apply(ElementFunction function, Real a, Real b) {
  using F = ElementFunction;
  switch (function) {
    case F::add:
      return a + b;
    case F::subtract:
      return a - b;
    case F::subtract_from:
      return b - a;
    case F::multiply:
      return a * b;
    case F::divide:
      return a / b;
    case F::pow:
      return std::pow(a, b);
    case F::minimum:
      return a < b || std::isnan(a) ? a : b;
    case F::maximum:
      return a > b || std::isnan(a) ? a : b;
    case F::equal:
      return a == b;
    case F::less:
      return a < b;
    case F::less_equal:
      return a <= b;
    case F::negate:
      return -a;
    case F::abs:
      return std::abs(a);
    case F::relu:
      return a < 0 ? 0 : a;
    case F::leaky_relu:
      return a > 0 ? a : a * b;
    case F::elu:
      return a > 0 ? a : b * std::expm1(a);
    case F::gelu:
      return a * normal_cdf(a);
    case F::sqrt:
      return std::sqrt(a);
    case F::rsqrt:
      return 1 / std::sqrt(a);
    case F::exp:
      return std::exp(a);
    case F::log:
      return std::log(a);
    case F::log1p:
      return std::log1p(a);
    case F::sin:
      return std::sin(a);
    case F::cos:
      return std::cos(a);
    case F::atan:
      return std::atan(a);
    case F::tanh:
      return std::tanh(a);
    case F::sigmoid:
      return 1 / (1 + std::exp(-a));
    case F::tanh_gradient:
      return b * (1 - a * a);
    case F::sigmoid_gradient:
      return b * a * (1 - a);
    case F::relu_gradient:
      return a <= 0 ? 0 : b;
    case F::leaky_relu_slope:
      return a > 0 ? 1 : b;
    case F::elu_slope:
      return a > 0 ? 1 : b * std::exp(a);
    case F::gelu_slope:
      return normal_cdf(a) + a * static_cast<Real>(kNormalPeak) * std::exp(-a * a / 2);
  }
  __builtin_unreachable();
}

/// A negative power is cut towards zero.
COPSE_PORTABLE std::uint64_t integer_power(Index base, Index power) {
  if (power < 0 && base != 1 && base != -1) return 0;
  std::uint64_t result = 1;
  auto square = static_cast<std::uint64_t>(base);
  for (auto bits = static_cast<std::uint64_t>(power); bits > 0; bits >>= 1U, square *= square) {
    if ((bits & 1U) != 0) result *= square;
  }
  return result;
}

/// Integers wrap around.
COPSE_PORTABLE Index apply(ElementFunction function, Index a, Index b) {
  using F = ElementFunction;
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  switch (function) {
    case F::add:
      return static_cast<Index>(x + y);
    case F::subtract:
      return static_cast<Index>(x - y);
    case F::multiply:
      return static_cast<Index>(x * y);
    case F::pow:
      return static_cast<Index>(integer_power(a, b));
    case F::minimum:
      return a < b ? a : b;
    case F::maximum:
      return a > b ? a : b;
    case F::equal:
      return a == b ? 1 : 0;
    case F::less:
      return a < b ? 1 : 0;
    case F::less_equal:
      return a <= b ? 1 : 0;
    case F::negate:
      return static_cast<Index>(-x);
    case F::abs:
      return static_cast<Index>(a < 0 ? -x : x);
    case F::relu:
      return a < 0 ? 0 : a;

    // No integer gets here: recording converts the operands of these to float32, and integers have
    // no gradients.
    case F::subtract_from:
    case F::divide:
    case F::leaky_relu:
    case F::elu:
    case F::gelu:
    case F::sqrt:
    case F::rsqrt:
    case F::exp:
    case F::log:
    case F::log1p:
    case F::sin:
    case F::cos:
    case F::atan:
    case F::tanh:
    case F::sigmoid:
    case F::tanh_gradient:
    case F::sigmoid_gradient:
    case F::relu_gradient:
    case F::leaky_relu_slope:
    case F::elu_slope:
    case F::gelu_slope:
      break;
  }
  __builtin_unreachable();
}

}  // namespace copse::detail
