#pragma once

#include <cmath>

#include <copse/copse.h>

namespace copse {

/// `sqrt(x * x + y * y)` as a custom op, which works in float64.
inline Expr hypotenuse(Expr x, Expr y) {
  static const CustomOp op({
      .name = "hypotenuse",
      .result = [](std::span<const TensorType> inputs) { return inputs[0]; },
      .forward =
          [](const ForwardBatch& batch) {
            for (Index call = 0; call < batch.size(); ++call) {
              std::ranges::transform(batch.input<double>(call, 0), batch.input<double>(call, 1),
                                     batch.result<double>(call).begin(),
                                     [](double a, double b) { return std::hypot(a, b); });
            }
          },
      .backward =
          [](const BackwardBatch& batch, std::size_t input) {
            for (Index call = 0; call < batch.size(); ++call) {
              const auto gradient = batch.gradient<double>(call);
              for (std::size_t i = 0; i < gradient.size(); ++i) {
                gradient[i] = batch.upstream<double>(call)[i] *
                              batch.input<double>(call, input)[i] / batch.result<double>(call)[i];
              }
            }
          },
  });
  return to(op(to(x, DType::float64), to(y, DType::float64)), x.dtype());
}

}  // namespace copse
