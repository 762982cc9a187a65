#pragma once

#include <memory>
#include <string>

#include <copse/tensor.h>

namespace copse {

namespace detail {
struct Access;
struct ParameterState;
}  // namespace detail

/// A trainable float32 tensor and its gradient. Copies refer to the same parameter, which lives for
/// as long as any copy, or any graph that used it.
///
/// Any number of threads may evaluate with a parameter at once. Its non-const members,
/// `Expr::backward` and an optimizer's step write to it, and must not overlap with any other use.
class Parameter {
 public:
  /// Throws unless `value` is float32.
  Parameter(std::string name, const Tensor& value);
  // There is no move, so there is no empty state.
  Parameter(const Parameter&) = default;
  Parameter& operator=(const Parameter&) = default;

  const std::string& name() const;
  const Shape& shape() const;

  /// A copy of the current value.
  Tensor value() const;
  /// Replaces the value. Throws if the shape differs.
  void assign(const Tensor& value);

  /// A dense copy of what `Expr::backward` has accumulated since the last step or reset.
  Tensor grad() const;
  void zero_grad();

  /// False freezes it: uses recorded from now on add no gradient, so optimizers leave it alone.
  void set_requires_grad(bool required);
  bool requires_grad() const;

 private:
  friend struct detail::Access;

  explicit Parameter(std::shared_ptr<detail::ParameterState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::ParameterState> state_;
};

}  // namespace copse
