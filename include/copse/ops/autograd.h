#pragma once

// Ops that are the identity going forward, and decide where gradients go. Values never change, so
// each returns a new one, and concerns only what is computed from that.

#include <functional>

#include <copse/expr.h>

namespace copse {

/// A leaf through which no gradient passes.
[[nodiscard]] Expr detach(Expr x);
/// A leaf with a gradient of its own, for `Expr::grad`. Nothing flows back into `x`.
[[nodiscard]] Expr with_grad(Expr x);
/// Passes its gradient on to `x`, and keeps it for `Expr::grad`.
[[nodiscard]] Expr retain_grad(Expr x);
/// The value and the gradient are those of `y`. `x` is on the result's `tape`, and gets nothing.
[[nodiscard]] Expr assign(Expr x, Expr y);

/// Shows `hook` the gradient of each backward pass that reaches the result. Hooks run as
/// `Expr::backward` ends, on its thread, the last recorded first.
[[nodiscard]] Expr on_grad(Expr x, std::function<void(const Tensor& gradient)> hook);
/// Like `on_grad`, also telling whether the gradient holds a NaN, and an element of a million or
/// more.
[[nodiscard]] Expr debug_grad(
    Expr x, std::function<void(const Tensor& gradient, bool has_nan, bool has_large)> hook);

/// While one lives, what its graph records is cut off from gradients. The graph must outlive it.
class NoGrad {
 public:
  explicit NoGrad(Graph& graph);
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  detail::Recorder& recorder_;
  bool was_active_;
};

}  // namespace copse
