#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <copse/parameter.h>

namespace copse {

/// Makes a parameter's first value. Equal arguments must give equal tensors.
using Initializer = std::function<Tensor(const Shape& shape, std::uint64_t seed)>;

namespace init {

Initializer constant(float value);
/// Uniform between `-limit` and `limit`.
Initializer uniform(float limit);
Initializer normal(float deviation);
/// Uniform within `sqrt(6 / (outputs + inputs))`, for a weight of shape `[outputs, inputs]`.
Initializer glorot();

}  // namespace init

/// A model's parameters, by name. A copy of a set refers to the same ones. `load` and `zero_grad`
/// count as writes to them all.
class ParameterSet {
 public:
  /// A parameter's first value depends on the seed and its name, not on what else is in the set.
  explicit ParameterSet(std::uint64_t seed = 0) : seed_(seed) {}

  /// These throw if the name is taken.
  Parameter add(const std::string& name, const Shape& shape, const Initializer& initializer);
  Parameter add(const Parameter& parameter);

  /// Throws if there is none.
  Parameter operator[](std::string_view name) const;
  /// The set of those whose names start with `prefix`. Throws if there are none.
  ParameterSet group(std::string_view prefix) const;
  /// In the order they were added. Iterators last until the next `add`.
  auto begin() const { return parameters_.begin(); }
  auto end() const { return parameters_.end(); }

  /// A copy of every value.
  TensorMap state() const;
  /// Replaces every value, from any floating dtype, and a scalar also from int64. If any tensor is
  /// missing, extra or misshapen, it lists them all in an exception and changes nothing. A tied
  /// weight needs only one of its names in the set.
  void load(const TensorMap& tensors);

  /// Empties every gradient, as a step of an optimizer does.
  void zero_grad();

 private:
  std::uint64_t seed_;
  std::vector<Parameter> parameters_;
  std::map<std::string, Parameter, std::less<>> by_name_;
};

}  // namespace copse
