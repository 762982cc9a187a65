#pragma once

// What each elementwise op means, for one element, on any device. A truth value is 0 or 1.

#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>

#include <copse/shape.h>

#include "runtime/ir/op.h"
#include "runtime/support/portable.h"

namespace copse::detail {

template <class Number>
COPSE_PORTABLE bool is_nan(Number x) {
  if constexpr (std::floating_point<Number>) return std::isnan(x);
  return false;
}

/// The ops that mean the same for all numbers.
template <class Number>
COPSE_PORTABLE Number choose(Op op, Number a, Number b) {
  switch (op) {
    case Op::minimum:
      return a < b || is_nan(a) ? a : b;
    case Op::maximum:
      return a > b || is_nan(a) ? a : b;
    case Op::equal:
      return a == b;
    case Op::less:
      return a < b;
    case Op::less_equal:
      return a <= b;
    case Op::relu:
      return a < 0 ? 0 : a;
    case Op::relu_gradient:
      return a <= 0 ? 0 : b;
    default:
      return a;
  }
}

/// An op with one operand ignores `b`.
template <std::floating_point Real>
COPSE_PORTABLE Real apply(Op op, Real a, Real b) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::divide:
      return a / b;
    case Op::pow:
      return std::pow(a, b);
    case Op::negate:
      return -a;
    case Op::abs:
      return std::abs(a);
    case Op::sqrt:
      return std::sqrt(a);
    case Op::exp:
      return std::exp(a);
    case Op::log:
      return std::log(a);
    case Op::log1p:
      return std::log1p(a);
    case Op::sin:
      return std::sin(a);
    case Op::cos:
      return std::cos(a);
    case Op::atan:
      return std::atan(a);
    case Op::tanh:
      return std::tanh(a);
    case Op::sigmoid:
      return 1 / (1 + std::exp(-a));
    case Op::normal_cdf:
      return std::erfc(-a / std::numbers::sqrt2_v<Real>) / 2;
    case Op::tanh_gradient:
      return b * (1 - a * a);
    case Op::sigmoid_gradient:
      return b * a * (1 - a);
    default:
      return choose(op, a, b);
  }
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
COPSE_PORTABLE Index apply(Op op, Index a, Index b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  switch (op) {
    case Op::add:
      return static_cast<Index>(x + y);
    case Op::subtract:
      return static_cast<Index>(x - y);
    case Op::multiply:
      return static_cast<Index>(x * y);
    case Op::pow:
      return static_cast<Index>(integer_power(a, b));
    case Op::negate:
      return static_cast<Index>(-x);
    case Op::abs:
      return static_cast<Index>(a < 0 ? -x : x);
    default:
      return choose(op, a, b);
  }
}

}  // namespace copse::detail
