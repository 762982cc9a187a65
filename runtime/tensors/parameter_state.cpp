#include "runtime/tensors/parameter_state.h"

#include <algorithm>

#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

std::span<const float> float32_values(const char* where, const std::string& name,
                                      const Tensor& value) {
  if (value.dtype() != DType::float32) {
    fail(where, "'{}' holds float32, but the value is {}", name, value.dtype());
  }
  return value.values();
}

}  // namespace

ParameterState::ParameterState(std::string parameter_name, const Tensor& value)
    : name(std::move(parameter_name)),
      shape(value.shape()),
      rows(shape.rank() == 0 ? 1 : shape[0]),
      width(shape.rank() == 0 ? 1 : Shape(shape.extents().subspan(1)).size()),
      values(float32_values("parameter", name, value)),
      gradient(rows, width) {}

void ParameterState::assign(const Tensor& value) {
  const auto elements = float32_values("assign", name, value);
  if (value.shape() != shape) {
    fail("assign", "parameter '{}' has shape {}, but the value has shape {}", name, shape,
         value.shape());
  }
  std::ranges::copy(elements, values.host());
  values.mark_changed();
}

Tensor ParameterState::dense_gradient() {
  Tensor dense(shape);
  gradient.fetch().scatter(dense.values().data());
  return dense;
}

void ParameterState::zero_grad() {
  gradient.clear();
  observers.notify(&BackwardObserver::on_gradient_reset);
}

}  // namespace copse::detail
