#pragma once

#include <limits>
#include <memory>

#include <copse/executor.h>
#include <copse/parameter_set.h>

namespace copse {

/// Stochastic gradient descent: `v = momentum v + g`, `w -= rate v`.
struct Sgd {
  float learning_rate = 0.01F;
  float momentum = 0;
};

/// `s += g^2`, `w -= rate g / (sqrt(s) + epsilon)`.
struct Adagrad {
  float learning_rate = 0.05F;
  float epsilon = 1e-10F;
};

/// Adam, or AdamW if there is a `weight_decay`.
struct Adam {
  float learning_rate = 0.001F;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0;  ///< Each step multiplies a weight by `1 - rate * weight_decay`.
};

/// What happens to gradients before any method sees them.
struct GradientOptions {
  /// If all gradients together have a larger norm, they are scaled down to it.
  float clip_norm = std::numeric_limits<float>::infinity();
  float l2 = 0;  ///< After clipping, this multiple of a weight is added to its gradient.
};

/// Updates the parameters that a set holds when the optimizer is made.
///
/// What has no gradient is left alone, moments and decay included. That goes for whole parameters,
/// and for the rows of a table that no lookup used.
///
/// It keeps its parameters alive, and may outlive the set and the executor. It belongs to one
/// thread at a time, and `step` counts as a write to its parameters.
class Optimizer {
 public:
  /// These throw if a setting is out of range.
  Optimizer(Executor& executor, const ParameterSet& parameters, const Sgd& method,
            const GradientOptions& options = {});
  Optimizer(Executor& executor, const ParameterSet& parameters, const Adagrad& method,
            const GradientOptions& options = {});
  Optimizer(Executor& executor, const ParameterSet& parameters, const Adam& method,
            const GradientOptions& options = {});
  Optimizer(Optimizer&&) noexcept;
  Optimizer& operator=(Optimizer&&) noexcept;
  ~Optimizer();

  /// Applies the gradients and empties them. If one is not finite, it empties them and throws, with
  /// every weight and moment as it was.
  ///
  /// On a GPU it does not wait for the step, so that error comes from the next `gradient_norm` or
  /// `step`, which then does nothing else.
  void step();
  /// That of all the last step's gradients together, before clipping. It waits for the step.
  double gradient_norm();

  /// That of the parameters that have none from `set_group_rate`.
  void set_learning_rate(float rate);
  /// Gives some of its parameters a rate of their own. Clipping still takes all together.
  void set_group_rate(const ParameterSet& group, float rate);
  /// Multiplies every rate by this, until it is set again. <copse/training.h> has schedules.
  void set_rate_factor(double factor);
  /// Spares a parameter both `l2` and `weight_decay`.
  void exclude_from_decay(const Parameter& parameter);

  /// The moments and step counts, named after their parameters, as in `leaf.bias.squares`.
  TensorMap state() const;
  /// Restores what `state` gave. On a mismatch it throws like `ParameterSet::load`.
  void load(const TensorMap& tensors);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace copse
