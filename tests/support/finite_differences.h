#pragma once

#include <doctest/doctest.h>

#include "tests/support/numbers.h"

namespace copse {

/// Checks the gradient of each of a random program's parameters, along a direction from `seed`.
template <class Program>
void check_against_finite_differences(Executor& executor, const Program& program, unsigned seed) {
  constexpr float kStep = 1.0F / 512;
  const std::vector<Tensor> gradients = program.run(executor).gradients;
  auto gradient = gradients.begin();
  for (Parameter parameter : program.parameters) {
    const Tensor start = parameter.value();
    const Tensor direction = random_tensor(start.shape(), seed);
    const auto loss_at = [&](float step) {
      Tensor moved = start;
      for (Index i = 0; i < start.size(); ++i) moved.values()[i] += step * direction[i];
      parameter.assign(moved);
      return program.run(executor).values.back().item();
    };
    const double slope = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
    parameter.assign(start);
    double predicted = 0;
    for (Index i = 0; i < start.size(); ++i) predicted += (*gradient)[i] * direction[i];
    ++gradient;
    INFO(parameter.name());
    REQUIRE(predicted == doctest::Approx(slope).epsilon(1e-3));
  }
}

}  // namespace copse
