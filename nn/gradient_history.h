#pragma once

#include "runtime/tensors/parameter_state.h"

namespace copse::detail {

/// What has been done to a parameter's gradient since it was last zeroed or used up by a step. With
/// it, the exchange between ranks and K-FAC refuse to be applied twice, or in the wrong order.
class GradientHistory final : BackwardObserver {
 public:
  static GradientHistory& of(ParameterState& parameter) {
    return parameter.attachments.get<GradientHistory>(parameter.observers);
  }
  /// It lives as long as the parameter, so it never has to stop observing.
  explicit GradientHistory(BackwardObservers& observers) { observers.add(*this); }

  int ranks_summed = 1;  ///< Over how many ranks the gradient has been summed.
  bool preconditioned = false;

 private:
  void on_gradient_reset() override {
    ranks_summed = 1;
    preconditioned = false;
  }
};

}  // namespace copse::detail
