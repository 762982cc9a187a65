#include <algorithm>

#include <copse/parameter.h>

#include "runtime/fail.h"
#include "runtime/parameter_state.h"

namespace copse {
namespace {

void require_float32(const char* where, const std::string& name, const Tensor& value) {
  if (value.dtype() != DType::float32) {
    detail::fail(where, "'{}' holds float32, but the value is {}", name, value.dtype());
  }
}

}  // namespace

detail::ParameterState::ParameterState(std::string parameter_name, const Tensor& value)
    : name(std::move(parameter_name)),
      shape(value.shape()),
      rows(shape.rank() == 0 ? 1 : shape[0]),
      width(shape.rank() == 0 ? 1 : Shape(shape.extents().subspan(1)).size()),
      values(shape.size()),
      gradient(rows, width) {
  require_float32("parameter", name, value);
  std::ranges::copy(value.values(), values.data());
}

Parameter::Parameter(std::string name, const Tensor& value)
    : state_(std::make_shared<detail::ParameterState>(std::move(name), value)) {}

const std::string& Parameter::name() const { return state_->name; }

const Shape& Parameter::shape() const { return state_->shape; }

Tensor Parameter::value() const {
  const auto values = state_->values.span();
  return {shape(), {values.begin(), values.end()}};
}

void Parameter::assign(const Tensor& value) {
  require_float32("assign", name(), value);
  if (value.shape() != shape()) {
    detail::fail("assign", "parameter '{}' has shape {}, but the value has shape {}", name(),
                 shape(), value.shape());
  }
  std::ranges::copy(value.values(), state_->values.data());
  ++state_->version;
}

Tensor Parameter::gradient() const {
  Tensor dense(shape());
  state_->gradient.scatter(dense.values().data());
  return dense;
}

void Parameter::zero_gradient() { state_->gradient.clear(); }

void Parameter::set_requires_grad(bool required) { state_->frozen = !required; }

bool Parameter::requires_grad() const { return !state_->frozen; }

}  // namespace copse
