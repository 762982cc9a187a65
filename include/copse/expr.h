#pragma once

#include <cstdint>

#include <copse/tensor.h>

namespace copse {

class Graph;

namespace detail {
class Tape;
}

/// A handle to one recorded value of one sample. It is cheap to copy and owns nothing.
///
/// A handle goes stale when its graph is cleared or destroyed, and every use then throws. It must
/// not be used after its executor is destroyed.
class Expr {
 public:
  /// An empty handle, to be assigned later. Any other use throws.
  Expr() = default;

  Shape shape() const;
  Graph& graph() const;

  /// Runs whatever this value still needs, and copies it out. To read many values, pass them all
  /// to `Graph::evaluate` first, so that they run as one batch.
  Tensor value() const;
  /// The value of an expression with one element.
  float item() const { return value().item(); }

  /// Adds the gradient of this one-element expression to every parameter that it depends on.
  /// If `on_step` or `check_finite` makes it throw, some of that may have been added.
  void backward() const;

 private:
  friend class detail::Tape;
  Expr(detail::Tape* tape, std::uint32_t node, std::uint32_t epoch)
      : tape_(tape), node_(node), epoch_(epoch) {}

  detail::Tape* tape_ = nullptr;
  std::uint32_t node_ = 0;
  std::uint32_t epoch_ = 0;
};

}  // namespace copse
