// Adds an op from outside the library: sparsemax (Martins and Astudillo, 2016), a softmax that
// gives exact zeros. It needs a sort, which no built-in op does.

#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>
#include <vector>

#include <copse/copse.h>

namespace {

copse::TensorType result_type(std::span<const copse::TensorType> inputs) {
  if (inputs.size() != 1 || inputs[0].shape.rank() != 1 ||
      inputs[0].dtype != copse::DType::float64) {
    throw copse::Error("sparsemax: takes one vector of float64");
  }
  return inputs[0];
}

/// What must be taken from each score for those that stay positive to add up to 1.
double threshold(std::span<const double> scores) {
  std::vector sorted(scores.begin(), scores.end());
  std::ranges::sort(sorted, std::greater());
  double total = 0, count = 0;
  for (const double score : sorted) {
    if (1 + count * score <= total) break;
    total += score;
    ++count;
  }
  return (total - 1) / count;
}

void forward(const copse::ForwardBatch& batch) {
  for (copse::Index call = 0; call < batch.size(); ++call) {
    const auto scores = batch.input<double>(call, 0);
    if (!std::ranges::all_of(scores, [](double x) { return std::isfinite(x); })) {
      batch.refuse(call, "a score is not finite");
    }
    std::ranges::transform(scores, batch.result<double>(call).begin(),
                           [cut = threshold(scores)](double x) { return std::max(x - cut, 0.0); });
  }
}

// Among the positive results, the gradient is the upstream one less its mean. Elsewhere it is zero.
void backward(const copse::BackwardBatch& batch, std::size_t /*input*/) {
  for (copse::Index call = 0; call < batch.size(); ++call) {
    const auto y = batch.result<double>(call);
    const auto dy = batch.upstream<double>(call);
    double total = 0, count = 0;
    for (std::size_t i = 0; i < y.size(); ++i) {
      if (y[i] == 0) continue;
      total += dy[i];
      ++count;
    }
    const auto dx = batch.gradient<double>(call);
    for (std::size_t i = 0; i < y.size(); ++i) dx[i] = y[i] == 0 ? 0 : dy[i] - total / count;
  }
}

}  // namespace

int main() try {
  const copse::CustomOp op({"sparsemax", result_type, forward, backward});
  const auto sparsemax = [&](copse::Expr x) {
    return to(op(to(x, copse::DType::float64)), x.dtype());
  };

  copse::Executor executor;
  copse::Graph graph(executor);
  std::vector<copse::Expr> results;
  for (const float sharpness : {0.25F, 1.0F, 4.0F}) {
    results.push_back(sparsemax(sharpness * graph.input({1, 0.5, -1})));
  }
  for (const copse::Tensor& result : graph.infer(results)) std::cout << result << '\n';
  std::cout << '\n' << executor.profile();

  const copse::GradcheckResult check =
      copse::gradcheck(executor, [&](auto x) { return sparsemax(x[0]); },
                       {copse::Tensor({4}, {0.3F, 0.9F, -1, 0.6F})});
  std::cout << '\n'
            << (check ? "The gradient matches finite differences." : check.mismatch) << '\n';
  return check ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
