#pragma once

#include <array>
#include <cstdint>

namespace copse::detail {

struct ParameterState;

/// One optimizer step as arithmetic on each element.
struct UpdateRule {
  enum class Kind : std::uint8_t { sgd, momentum, adagrad, adam };

  Kind kind;
  float learning_rate;
  float gradient_scale = 1;  ///< Clipping, applied before all else.
  float l2 = 0;              ///< This multiple of the weight joins its gradient.
  float shrink = 1;          ///< Multiplies the weight: decoupled decay.
  float epsilon = 0;
  float beta1 = 0;  ///< Also the momentum.
  float beta2 = 0;
  float first_correction = 1;   ///< Adam's 1 / (1 - beta1^t).
  float second_correction = 1;  ///< Adam's 1 / sqrt(1 - beta2^t).
};

/// A rule and the parameter to apply it to.
struct ParameterUpdate {
  ParameterState* parameter;
  UpdateRule rule;
  /// The optimizer's state, in the parameter's shape; null where the rule has no use for it.
  std::array<float*, 2> moments;
};

}  // namespace copse::detail
