#include "runtime/tensors/parameter_state.h"

#include <algorithm>

#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

void require_float32(const char* where, const std::string& name, const Tensor& value) {
  if (value.dtype() != DType::float32) {
    fail(where, "'{}' holds float32, but the value is {}", name, value.dtype());
  }
}

}  // namespace

ParameterState::ParameterState(std::string parameter_name, const Tensor& value)
    : name(std::move(parameter_name)),
      shape(value.shape()),
      rows(shape.rank() == 0 ? 1 : shape[0]),
      width(shape.rank() == 0 ? 1 : Shape(shape.extents().subspan(1)).size()),
      values(shape.size()),
      gradient(rows, width) {
  require_float32("parameter", name, value);
  std::ranges::copy(value.values(), values.data());
}

const float* ParameterState::fetch_values() {
  const std::lock_guard lock(mutex);
  if (newer_values) newer_values->read_values(values.span());
  newer_values.reset();
  return values.data();
}

Gradient& ParameterState::fetch_gradient() {
  const std::lock_guard lock(mutex);
  if (gradient_holder) gradient_holder->hand_over_gradient(gradient);
  gradient_holder.reset();
  return gradient;
}

void ParameterState::assign(const Tensor& value) {
  require_float32("assign", name, value);
  if (value.shape() != shape) {
    fail("assign", "parameter '{}' has shape {}, but the value has shape {}", name, shape,
         value.shape());
  }
  std::ranges::copy(value.values(), values.data());
  newer_values.reset();
  ++version;
}

bool ParameterState::has_gradient() const {
  const std::lock_guard lock(mutex);
  return gradient_holder || !gradient.touched().empty();
}

Tensor ParameterState::dense_gradient() {
  Tensor dense(shape);
  fetch_gradient().scatter(dense.values().data());
  return dense;
}

void ParameterState::clear_gradient() {
  if (gradient_holder) gradient_holder->clear_gradient();
  gradient_holder.reset();
  gradient.clear();
}

void ParameterState::forget_history() {
  ranks_summed = 1;
  preconditioned = false;
  if (const auto log = use_log.lock()) *log = {};
}

}  // namespace copse::detail
