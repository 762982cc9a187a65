#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include <copse/copse.h>

namespace copse {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
inline constexpr std::array kPolicies{Policy::automatic, Policy::depth, Policy::agenda,
                                      Policy::none};

inline Tensor random_tensor(const Shape& shape, std::uint64_t seed, float low = -1,
                            float high = 1) {
  Tensor tensor = init::uniform((high - low) / 2)(shape, seed);
  for (float& value : tensor.values()) value += (high + low) / 2;
  return tensor;
}

/// The largest difference between two tensors, relative to the largest expected element where that
/// is above 1. It is infinite if the shapes differ or an element is not finite.
inline float error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return kInfinity;
  float difference = 0;
  float scale = 1;
  for (Index i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(actual[i] - expected[i])) return kInfinity;
    difference = std::max(difference, std::abs(actual[i] - expected[i]));
    scale = std::max(scale, std::abs(expected[i]));
  }
  return difference / scale;
}

inline float error(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  float worst = actual.size() == expected.size() ? 0 : kInfinity;
  for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    worst = std::max(worst, error(actual[i], expected[i]));
  }
  return worst;
}

/// Unlike `==`, it tells 0 from -0.
inline bool same_bits(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && std::ranges::equal(a.bytes(), b.bytes());
}

inline bool same_bits(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) { return same_bits(x, y); });
}

inline std::vector<Tensor> values_of(std::span<const Expr> expressions) {
  if (!expressions.empty()) expressions.front().graph().evaluate(expressions);
  std::vector<Tensor> values;
  for (const Expr x : expressions) values.push_back(x.value());
  return values;
}

inline std::vector<Tensor> weights_of(const ParameterSet& parameters) {
  std::vector<Tensor> weights;
  for (const Parameter& parameter : parameters) weights.push_back(parameter.value());
  return weights;
}

/// Returns the gradients, and empties them.
inline std::vector<Tensor> take_gradients(const ParameterSet& parameters) {
  std::vector<Tensor> gradients;
  for (Parameter parameter : parameters) {
    gradients.push_back(parameter.grad());
    parameter.zero_grad();
  }
  return gradients;
}

/// The tuned kernels that this processor can run.
inline std::vector<KernelSet> tuned_kernel_sets() {
  const KernelSet best = Executor().options().kernels;
  std::vector<KernelSet> sets{KernelSet::baseline};
  if (best != KernelSet::baseline) sets.push_back(KernelSet::avx2);
  if (best == KernelSet::avx512) sets.push_back(KernelSet::avx512);
  return sets;
}

/// Plain loops in double precision, one node at a time.
inline ExecutorOptions oracle_options() {
  return {.threads = 1, .kernels = KernelSet::reference, .policy = Policy::none};
}

inline PartProfile profile_of(const Executor& executor, std::string_view op) {
  const Profile profile = executor.profile();
  const auto found = std::ranges::find(profile.forward.ops, op, &PartProfile::name);
  return found == profile.forward.ops.end() ? PartProfile{} : *found;
}

}  // namespace copse
