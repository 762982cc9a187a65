#include <cmath>

#include <copse/gradcheck.h>
#include <copse/ops.h>

#include "runtime/support/fail.h"
#include "runtime/tape/recorder.h"

namespace copse {
namespace {

using Function = std::function<Expr(std::span<const Expr>)>;

/// One recording of the function.
struct Trial {
  Trial(Executor& executor, const Function& function, const std::vector<Tensor>& inputs)
      : graph(executor) {
    detail::Recorder::of(graph).begin_gradcheck();
    graph.set_random_step(0);
    for (const Tensor& input : inputs) {
      leaves.push_back(is_floating(input.dtype()) ? graph.parameter(input) : graph.constant(input));
    }
    result = flatten(function(leaves));
  }

  /// Of one element of the result, by each element of one input.
  std::vector<double> slopes(Index output, std::size_t input) const {
    const Expr leaf = leaves[input];
    leaf.zero_grad();
    select(result, 0, output).backward();
    return leaf.grad().value_or(Tensor(leaf.shape())).to_vector<double>();
  }

  Graph graph;
  std::vector<Expr> leaves;
  Expr result;
};

}  // namespace

GradcheckResult gradcheck(Executor& executor, const Function& function,
                          const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  if (!(options.step > 0)) detail::fail("gradcheck", "step {} is not positive", options.step);
  std::vector<Tensor> point = inputs;
  for (Tensor& x : point) x = x.to(is_floating(x.dtype()) ? DType::float64 : x.dtype());
  if (std::ranges::none_of(point, is_floating, &Tensor::dtype)) {
    detail::fail("gradcheck", "needs a floating-point input");
  }
  const Trial centre(executor, function, point);
  const Index outputs = centre.result.shape().size();

  for (std::size_t input = 0; input < point.size(); ++input) {
    if (!is_floating(point[input].dtype())) continue;
    std::vector<std::vector<double>> slopes(outputs);
    for (Index output = 0; output < outputs; ++output) {
      slopes[output] = centre.slopes(output, input);
    }

    const std::span<double> x = point[input].values<double>();
    for (std::size_t i = 0; i < x.size(); ++i) {
      const auto moved_by = [&](double step) {
        const double original = std::exchange(x[i], x[i] + step);
        std::vector<double> y = Trial(executor, function, point).result.to_vector<double>();
        x[i] = original;
        if (std::ssize(y) != outputs) {
          detail::fail("gradcheck", "the result's size changes with its inputs");
        }
        return y;
      };
      const std::vector<double> above = moved_by(options.step);
      const std::vector<double> below = moved_by(-options.step);
      for (Index output = 0; output < outputs; ++output) {
        const double expected = (above[output] - below[output]) / (2 * options.step);
        const double found = slopes[output][i];
        if (std::isfinite(expected) &&
            std::abs(found - expected) <=
                options.absolute + options.relative * std::abs(expected)) {
          continue;
        }
        return {fmt::format(
            "the slope of element {} of the result by element {} of input {} is {:.6g}, "
            "but finite differences give {:.6g}",
            output, i, input, found, expected)};
      }
    }
  }
  return {};
}

}  // namespace copse
