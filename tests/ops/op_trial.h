#pragma once

#include <doctest/doctest.h>

#include "tests/ops/op_case.h"
#include "tests/support/numbers.h"

namespace copse {

constexpr std::size_t kSamples = 3;

inline std::vector<OpCase> in_both_precisions() {
  std::vector<OpCase> cases = read_op_cases(DType::float32);
  for (OpCase& op : read_op_cases(DType::float64)) cases.push_back(std::move(op));
  return cases;
}

/// Some samples of a case, recorded on one graph.
class Trial {
 public:
  Trial(Executor& executor, const OpCase& op, std::size_t samples = kSamples, int presentation = 0)
      : op_(op), graph_(executor) {
    graph_.set_random_step(0);
    for (std::uint32_t id = 0; id < samples; ++id) {
      graph_.begin_sample(id);
      const OpCase::Sample& sample = op.samples[id % kSamples];
      std::vector<Expr> inputs;
      leaves_.emplace_back();
      for (const Tensor& input : sample.inputs) {
        const bool learns = sample.learns[inputs.size()];
        inputs.push_back(learns ? graph_.parameter(input) : graph_.constant(input));
        if (learns) leaves_.back().push_back(inputs.back());
        inputs.back() = presented(inputs.back(), inputs.size(), presentation);
      }
      results.push_back(record_op(op, id % kSamples, inputs));
    }
  }

  /// As `OpCase::Expected` has them, for one sample after another. Samples without an upstream
  /// gradient are left out.
  std::vector<Tensor> gradients(const std::vector<Tensor>& upstream) {
    std::vector<Expr> learners;
    std::vector<Expr> terms;
    for (std::size_t id = 0; id < upstream.size(); ++id) {
      terms.push_back(sum(to(results[id], DType::float64) * graph_.constant(upstream[id])));
      learners.insert(learners.end(), leaves_[id].begin(), leaves_[id].end());
    }
    for (const Parameter& parameter : op_.parameters) {
      learners.push_back(graph_.parameter(parameter));
    }
    for (const Expr x : learners) terms.push_back(to(sum(x), DType::float64));
    sum(terms).backward();

    std::vector<Tensor> found;
    for (const Expr x : learners) {
      found.push_back(x.grad().value());
      x.zero_grad();
    }
    return found;
  }

  std::vector<Tensor> gradients() {
    std::vector<Tensor> upstream;
    for (const Expr y : results) upstream.push_back(random_tensor(y.shape(), upstream.size()));
    return gradients(upstream);
  }

  std::vector<Expr> results;

 private:
  const OpCase& op_;
  Graph graph_;
  std::vector<std::vector<Expr>> leaves_;
};

/// Whether each element is within `tolerance` of the expected one, relative to that where it is
/// above 1. Integers, infinities and NaNs must be the same.
inline bool agrees(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape()) return false;
  if (!is_floating(expected.dtype())) return actual == expected;
  return std::ranges::equal(actual.to_vector<double>(), expected.to_vector<double>(),
                            [&](double a, double b) {
                              if (!std::isfinite(b)) {
                                return a == b || (std::isnan(a) && std::isnan(b));
                              }
                              return std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b));
                            });
}

inline void check_agree(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                        DType precision) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const bool wide = precision == DType::float64 && actual[i].dtype() == DType::float64;
    CHECK_MESSAGE(agrees(actual[i], expected[i], wide ? 1e-9 : 5e-6), "tensor ", i, " is ",
                  actual[i], ", not ", expected[i]);
  }
}

}  // namespace copse
