#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime/support/id.h"
#include "runtime/support/portable.h"

namespace copse::detail {

struct ParameterState;

/// One optimizer step as arithmetic on each element.
struct UpdateRule {
  enum class Kind : std::uint8_t { sgd, momentum, adagrad, adam };

  Kind kind;
  float learning_rate;
  float l2 = 0;      ///< This multiple of the weight joins its gradient.
  float shrink = 1;  ///< Multiplies the weight: decoupled decay.
  float epsilon = 0;
  float beta1 = 0;  ///< Also the momentum.
  float beta2 = 0;
  float first_correction = 1;   ///< Adam's 1 / (1 - beta1^t).
  float second_correction = 1;  ///< Adam's 1 / sqrt(1 - beta2^t).
};

/// What a rule does to one element, computed in `Real`. A moment that it does not use may be null.
template <class Real>
COPSE_PORTABLE void update_element(const UpdateRule& rule, Real scaled_gradient, float& weight,
                                   float* first, float* second) {
  const auto store = [](float* moment, Real value) -> Real {
    return *moment = static_cast<float>(value);
  };
  const Real gradient = scaled_gradient + Real{rule.l2} * weight;
  Real direction = gradient;
  switch (rule.kind) {
    case UpdateRule::Kind::sgd:
      break;
    case UpdateRule::Kind::momentum:
      direction = store(first, Real{rule.beta1} * *first + gradient);
      break;
    case UpdateRule::Kind::adagrad:
      direction = gradient / (std::sqrt(store(first, *first + gradient * gradient)) + rule.epsilon);
      break;
    case UpdateRule::Kind::adam: {
      const Real mean = store(first, Real{rule.beta1} * *first + (1 - rule.beta1) * gradient);
      const Real squares =
          store(second, Real{rule.beta2} * *second + (1 - rule.beta2) * gradient * gradient);
      direction = mean * rule.first_correction /
                  (std::sqrt(squares) * rule.second_correction + rule.epsilon);
      break;
    }
  }
  weight = static_cast<float>(Real{weight} * rule.shrink - rule.learning_rate * direction);
}

/// The factor that brings gradients with the given norm within `clip_norm`.
COPSE_PORTABLE float clipping_scale(double norm, float clip_norm) {
  return norm > clip_norm ? static_cast<float>(clip_norm / norm) : 1;
}

/// An array of an optimizer's state, such as Adam's mean. It has the size of its parameter.
using MomentId = Id<struct MomentTag>;

/// A rule, and the parameter to apply it to.
struct ParameterUpdate {
  std::shared_ptr<ParameterState> parameter;
  UpdateRule rule;
  std::array<MomentId, 2> moments{kNone, kNone};  ///< Those that the rule has a use for.
};

/// One optimizer's state and arithmetic on a device. Used by one thread at a time.
class Updater {
 public:
  virtual ~Updater() = default;

  /// The new moment starts as zeros.
  virtual MomentId add_moment(std::size_t size) = 0;
  virtual void read_moment(MomentId id, std::span<float> values) = 0;
  virtual void write_moment(MomentId id, std::span<const float> values) = 0;

  /// Empties the gradients, and applies them, clipped together, unless one is not finite. On a GPU
  /// it returns once that is queued.
  virtual void step(std::span<const ParameterUpdate> updates, float clip_norm) = 0;
  /// For each update of the last step, the sum of its gradient's squares, added in a fixed order.
  /// It waits for them if need be.
  virtual std::span<const double> squared_norms() = 0;
};

}  // namespace copse::detail
