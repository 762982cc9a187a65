#pragma once

#include "tests/support/errors.h"
#include "tests/support/kfac.h"

namespace copse {

/// One use of a layer. Its loss is `error . (w input + b)`, so that its error is as given.
struct GivenUse {
  std::vector<float> input, error;
};
using GivenUses = std::vector<GivenUse>;

/// A weight `w` and a bias `b`, both zero, under K-FAC.
struct Layer {
  Layer(Index outputs, Index inputs, const KfacOptions& options,
        const ExecutorOptions& settings = {})
      : executor(settings),
        w(parameters.add("w", {outputs, inputs}, init::constant(0))),
        b(parameters.add("b", {outputs}, init::constant(0))),
        kfac(executor, parameters, options) {}

  /// Adds the gradient of the mean over the uses, each a sample.
  void backward(const GivenUses& uses) {
    Graph graph(executor);
    std::vector<Expr> losses;
    for (const auto& [input, error] : uses) {
      const Expr x = graph.input(input);
      losses.push_back(dot(graph.input(error), adds_bias ? linear(x, w, b) : linear(x, w)));
    }
    mean(losses).backward();
  }

  /// The preconditioned gradient of `w` in a new step.
  Doubles step(const GivenUses& uses, float learning_rate = 1) {
    take_gradients(parameters);
    backward(uses);
    kfac.precondition(std::ssize(uses), learning_rate);
    return gradient_of(w);
  }

  Executor executor;
  ParameterSet parameters;
  Parameter w, b;
  Kfac kfac;
  bool adds_bias = false;
};

inline GivenUses random_uses(Index count, Index outputs, Index inputs, std::uint64_t seed = 0) {
  GivenUses uses;
  for (Index i = 0; i < count; ++i, seed += 2) {
    uses.push_back(
        {random_tensor({inputs}, seed).values(), random_tensor({outputs}, seed + 1).values()});
  }
  return uses;
}

}  // namespace copse
