#include <algorithm>
#include <cmath>
#include <limits>

#include <copse/parameter_set.h>

#include "nn/named_tensors.h"
#include "runtime/support/fail.h"
#include "runtime/support/flat_map.h"

namespace copse {

using detail::fail;

namespace {

Tensor to_float32(const std::string& name, const Tensor& wide) {
  for (const double value : wide.to_vector<double>()) {
    if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max()) {
      fail("load", "'{}' has the value {}, which float32 cannot hold", name, value);
    }
  }
  return wide.to(DType::float32);
}

/// Whether a tensor repeats one of the expected ones, as a tied weight does under its other name.
/// Constant tensors are often equal by chance, and do not count.
bool is_tied(const Tensor& tensor, const TensorMap& tensors, const detail::TensorTypes& expected) {
  const auto is_original = [&](const auto& named) {
    return expected.contains(named.first) && named.second == tensor;
  };
  if (std::ranges::none_of(tensors, is_original)) return false;
  const std::vector<double> values = tensor.to_vector<double>();
  return std::ranges::adjacent_find(values, std::not_equal_to()) != values.end();
}

}  // namespace

Parameter ParameterSet::add(const std::string& name, const Shape& shape,
                            const Initializer& initializer) {
  if (!initializer) fail("add", "parameter '{}' has an empty initializer", name);
  std::uint64_t seed = detail::WordHash::mix(0, seed_);
  for (const unsigned char letter : name) seed = detail::WordHash::mix(seed, letter);
  const Tensor value = initializer(shape, seed);
  if (value.shape() != shape) {
    fail("add", "parameter '{}' has shape {}, but its initializer made {}", name, shape,
         value.shape());
  }
  return add(Parameter(name, value));
}

Parameter ParameterSet::add(const Parameter& parameter) {
  const auto [entry, is_new] = by_name_.try_emplace(parameter.name(), parameter);
  if (!is_new) fail("add", "the set already has a parameter '{}'", parameter.name());
  try {
    return parameters_.emplace_back(parameter);
  } catch (...) {
    by_name_.erase(entry);
    throw;
  }
}

Parameter ParameterSet::operator[](std::string_view name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) fail("parameter set", "it has no parameter '{}'", name);
  return found->second;
}

ParameterSet ParameterSet::group(std::string_view prefix) const {
  ParameterSet group(seed_);
  for (const Parameter& parameter : parameters_) {
    if (parameter.name().starts_with(prefix)) group.add(parameter);
  }
  if (group.parameters_.empty()) fail("parameter set", "no name in it starts with '{}'", prefix);
  return group;
}

TensorMap ParameterSet::state() const {
  TensorMap tensors;
  for (const Parameter& parameter : parameters_) {
    tensors.emplace(parameter.name(), parameter.value());
  }
  return tensors;
}

void ParameterSet::load(const TensorMap& tensors) {
  detail::TensorTypes expected;
  TensorMap converted;
  for (const Parameter& parameter : parameters_) {
    TensorType& type = expected[parameter.name()] = {parameter.shape()};
    const auto found = tensors.find(parameter.name());
    if (found == tensors.end()) continue;
    const DType dtype = found->second.dtype();
    const bool is_count = dtype == DType::int64 && type.shape.rank() == 0;
    if (dtype == DType::float32 || !(is_floating(dtype) || is_count)) continue;
    type.dtype = dtype;
    converted[parameter.name()] = to_float32(parameter.name(), found->second);
  }
  detail::TensorTypes tied;
  for (const auto& [name, tensor] : tensors) {
    if (!expected.contains(name) && is_tied(tensor, tensors, expected)) tied[name] = tensor.type();
  }
  expected.merge(tied);
  detail::check_names_and_types(tensors, expected, "load");
  for (Parameter& parameter : parameters_) {
    parameter.assign(
        (converted.contains(parameter.name()) ? converted : tensors).at(parameter.name()));
  }
}

void ParameterSet::zero_grad() {
  for (Parameter& parameter : parameters_) parameter.zero_grad();
}

}  // namespace copse
