#pragma once

#include <memory>
#include <string>

#include <copse/tensor.h>

#include "runtime/support/attachments.h"
#include "runtime/tensors/backward_observer.h"
#include "runtime/tensors/parameter_gradient.h"
#include "runtime/tensors/parameter_values.h"

namespace copse::detail {

/// What all copies of a `Parameter` share. It is seen as a matrix whose rows are its first axis.
struct ParameterState {
  ParameterState(std::string parameter_name, const Tensor& value);

  void assign(const Tensor& value);
  Tensor dense_gradient();
  /// Clears the gradient, and tells the observers.
  void zero_grad();

  const std::string name;
  const Shape shape;
  const std::size_t rows;
  const std::size_t width;

  ParameterValues values;
  ParameterGradient gradient;
  bool frozen = false;

  BackwardObservers observers;
  Attachments attachments;  ///< Such as a device's packed copy of the values.
};

/// While it lives, an observer follows a parameter.
class Observation {
 public:
  Observation(std::shared_ptr<ParameterState> parameter, BackwardObserver& observer)
      : parameter_(std::move(parameter)), observer_(observer) {
    parameter_->observers.add(observer_);
  }
  Observation(const Observation&) = delete;
  Observation& operator=(const Observation&) = delete;
  ~Observation() { parameter_->observers.remove(observer_); }

 private:
  std::shared_ptr<ParameterState> parameter_;
  BackwardObserver& observer_;
};

}  // namespace copse::detail
