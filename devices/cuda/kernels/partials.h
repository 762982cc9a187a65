#pragma once

// What a lane has found in its share of a reduction. Each starts as the result for no terms.

#include <cmath>
#include <limits>

#include "runtime/ir/scalar_maths.h"
#include "runtime/support/id.h"

namespace copse::detail::cuda {

/// Floats add up in double precision, since a lane may have millions of them.
template <class T>
struct Sum {
  std::conditional_t<std::floating_point<T>, double, T> total = 0;

  COPSE_PORTABLE void add(const Sum& other) {
    total = apply(ElementFunction::add, total, other.total);
  }
  COPSE_PORTABLE T value() const { return static_cast<T>(total); }
};

/// The largest term and its position. The first of equal ones wins, and NaN counts as largest.
template <class T>
struct Largest {
  T value = 0;
  std::uint32_t position = kNone;

  COPSE_PORTABLE bool beats(const Largest& other) const {
    const bool tied = value == other.value || (is_nan(value) && is_nan(other.value));
    return tied ? position < other.position : value > other.value || is_nan(value);
  }
  COPSE_PORTABLE void add(const Largest& other) {
    if (other.position != kNone && (position == kNone || other.beats(*this))) *this = other;
  }
};

/// The largest logit, and the sum of the exponentials of all after subtracting it.
template <class Real>
struct Normaliser {
  static constexpr Real kLeast = -std::numeric_limits<Real>::infinity();

  Real largest = kLeast;
  double total = 0;

  COPSE_PORTABLE Real weight(Real logit) const {
    return logit == kLeast ? 0 : std::exp(logit - largest);
  }
  COPSE_PORTABLE void add(const Normaliser& other) {
    const Normaliser own = *this;
    largest = std::fmax(own.largest, other.largest);
    total = own.total * weight(own.largest) + other.total * weight(other.largest);
  }
  COPSE_PORTABLE Real probability(Real logit) const {
    return weight(logit) / static_cast<Real>(total);
  }
  COPSE_PORTABLE Real log_probability(Real logit) const {
    return logit - largest - std::log(static_cast<Real>(total));
  }
};

/// The sums that a layer norm and its gradient need. `x` is an element less the first of its run,
/// which keeps the variance from being lost in the mean's square. `dy` is its upstream gradient.
struct Moments {
  double x = 0, xx = 0, dy = 0, xdy = 0;

  COPSE_PORTABLE void add(const Moments& other) {
    *this = {x + other.x, xx + other.xx, dy + other.dy, xdy + other.xdy};
  }
};

}  // namespace copse::detail::cuda
