#pragma once

// Models that are hard on the search for cells, and a way to run them on any executor.

#include <functional>
#include <string>
#include <vector>

#include <copse/copse.h>

#include "tests/support/numbers.h"

namespace copse {

/// Chains of different lengths. `step` gives the next state, from a product that is three times as
/// wide and from the last state.
struct CellModel {
  using Step = std::function<Expr(Expr gates, Expr state, const Parameter& gain, int t)>;

  /// The final states, followed by the gradients of their sum.
  std::vector<Tensor> run(Executor& executor, Index width = 5, int chains = 6) const {
    ParameterSet parameters(1);
    const Parameter w =
        parameters.add("w", {3 * width, width}, init::uniform(1 / static_cast<float>(width)));
    const Parameter gain = parameters.add("gain", {width}, init::uniform(1));
    Graph graph(executor);
    std::vector<Expr> ends;
    for (int chain = 0; chain < chains; ++chain) {
      graph.begin_sample(chain);
      Expr state = graph.constant(random_tensor({width}, chain));
      for (int t = 0; t < 2 + chain % 4; ++t) state = step(linear(state, w), state, gain, t);
      ends.push_back(state);
    }
    std::vector<Tensor> results = values_of(ends);
    sum(sum(ends)).backward();
    std::ranges::move(take_gradients(parameters), std::back_inserter(results));
    return results;
  }

  std::string name;
  Step step;
};

inline std::vector<CellModel> cell_models() {
  using Gain = const Parameter&;
  return {
      {"gates",
       [](Expr gates, Expr state, Gain, int) {
         const auto [i, f, u] = split<3>(gates);
         return tanh(sigmoid(i) * tanh(u) + sigmoid(f) * state);
       }},
      {"two cells, interleaved",
       [](Expr gates, Expr state, Gain, int) {
         const Expr a = tanh(gates), b = sigmoid(state);
         const Expr c = a * a, d = b * b;
         const Expr e = exp(-c), f = tanh(d + b);
         return split<3>(cat({e}))[1] * sum(std::vector{f, f});
       }},
      {"a parameter, and a constant that differs from step to step",
       [](Expr gates, Expr state, Gain gain, int t) {
         const Expr scaled = tanh(split<3>(gates)[2]) * gates.graph().parameter(gain);
         return sigmoid(scaled * static_cast<float>(t + 1) + state);
       }},
      {"a part without gradients",
       [](Expr gates, Expr state, Gain, int) {
         const auto [a, b, c] = split<3>(gates);
         const Expr frozen = [&, a = a] {
           const NoGrad no_grad(gates.graph());
           return sigmoid(tanh(a) * state);
         }();
         return tanh(sigmoid(b) * frozen + c);
       }},
      {"an output that only some steps read, and that is no number in the others",
       [](Expr gates, Expr, Gain, int t) {
         const Expr shifted = sigmoid(tanh(split<3>(gates)[0])) + (t % 2 == 0 ? 1.0F : -2.0F);
         const Expr logarithm = log(shifted);
         const Expr next = tanh(shifted * shifted);
         return t % 2 == 0 ? sum(std::vector{next, logarithm}) : sum(std::vector{next});
       }},
      {"ops along the row",
       [](Expr gates, Expr state, Gain, int) {
         const auto [a, b, c] = split<3>(gates);
         return softmax(a * state) * tanh(b) + sum(sigmoid(c)) * 0.01F;
       }},
      {"a branch on the step",
       [](Expr gates, Expr state, Gain, int t) {
         const auto [a, b, c] = split<3>(gates);
         const Expr mixed = sigmoid(a) * state + tanh(b);
         return t % 2 == 0 ? tanh(mixed) : sigmoid(mixed * c);
       }},
  };
}

}  // namespace copse
