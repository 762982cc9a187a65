#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <copse/executor.h>

namespace copse {

struct GradcheckOptions {
  double step = 1e-6;
  /// A slope may be off by `absolute + relative * |its finite difference|`.
  double absolute = 1e-5;
  double relative = 1e-3;
};

struct GradcheckResult {
  std::string mismatch;  ///< The first one, or empty if there is none.

  explicit operator bool() const { return mismatch.empty(); }
};

/// Compares the slope of each element of `function`'s result by each element of its floating-point
/// inputs with a central difference. Those inputs become float64, and the others stay as they are.
///
/// It calls `function` twice per element, so keep them small. Dropout draws the same masks each
/// time. Parameters are float64 constants to it: their gradients are left alone.
GradcheckResult gradcheck(Executor& executor,
                          const std::function<Expr(std::span<const Expr> inputs)>& function,
                          const std::vector<Tensor>& inputs, const GradcheckOptions& options = {});

}  // namespace copse
