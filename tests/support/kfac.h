#pragma once

#include <string>
#include <vector>

#include "tests/support/numbers.h"

namespace copse {

using Doubles = std::vector<double>;

/// The settings under which the small cases have exact answers: nothing but the two inverses, anew
/// at every step.
inline KfacOptions plain_kfac(double input_damping = 0, double error_damping = 0) {
  return {.input_damping = {input_damping},
          .error_damping = {error_damping},
          .table_damping = 1,
          .use_pi = false,
          .first_interval = 1,
          .last_interval = 1,
          .kl_clip = KfacOptions::kOff};
}

/// The largest difference, relative to the largest expected element.
inline double relative_error(const Doubles& actual, const Doubles& expected) {
  if (actual.size() != expected.size()) return kInfinity;
  double difference = 0, scale = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(actual[i])) return kInfinity;
    difference = std::max(difference, std::abs(actual[i] - expected[i]));
    scale = std::max(scale, std::abs(expected[i]));
  }
  return difference == 0 ? 0 : difference / scale;
}

/// As in `w.input` or `w.error0`.
inline Doubles average_of(const Kfac& kfac, const std::string& factor) {
  return kfac.state().at(factor + ".average").to_vector<double>();
}

inline Doubles gradient_of(const Parameter& parameter) {
  return parameter.grad().to_vector<double>();
}

/// The trees (1, 2) and ((1, 1), 3), in which a parent is `w * (left + right)`.
inline Expr scalar_tree(Graph& graph, const Parameter& w, std::uint32_t which) {
  graph.begin_sample(which);
  const auto leaf = [&](float value) { return graph.input({value}); };
  const auto join = [&](Expr left, Expr right) { return linear(left + right, w); };
  return sum(which == 0 ? join(leaf(1), leaf(2)) : join(join(leaf(1), leaf(1)), leaf(3)));
}

}  // namespace copse

/// Factors are float64.
#define CHECK_EXACT(actual, ...) CHECK(relative_error(actual, Doubles{__VA_ARGS__}) < 1e-12)
/// Gradients are float32.
#define CHECK_CLOSE(actual, ...) CHECK(relative_error(actual, Doubles{__VA_ARGS__}) < 2e-6)
