#include <copse/parameter.h>

#include "runtime/tensors/parameter_state.h"

namespace copse {

Parameter::Parameter(std::string name, const Tensor& value)
    : state_(std::make_shared<detail::ParameterState>(std::move(name), value)) {}

const std::string& Parameter::name() const { return state_->name; }

const Shape& Parameter::shape() const { return state_->shape; }

Tensor Parameter::value() const {
  const float* values = state_->values.fetch();
  return {shape(), {values, values + shape().size()}};
}

void Parameter::assign(const Tensor& value) { state_->assign(value); }

Tensor Parameter::grad() const { return state_->dense_gradient(); }

void Parameter::zero_grad() { state_->zero_grad(); }

void Parameter::set_requires_grad(bool required) { state_->frozen = !required; }

bool Parameter::requires_grad() const { return !state_->frozen; }

}  // namespace copse
