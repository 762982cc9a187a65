#include "nn/kfac/factor.h"

#include <algorithm>
#include <cmath>

namespace copse::detail::kfac {
namespace {

/// The ratio pi that splits damping between the input factor and the error factors: the square root
/// of the ratio of their mean diagonals. The error factors count as one block-diagonal matrix.
double pi_of(std::span<const Factor> factors) {
  double trace = 0, order = 0;
  for (const Factor& error : factors.subspan(1)) {
    trace += error.trace();
    order += static_cast<double>(error.order);
  }
  const Factor& input = factors.front();
  const double pi = std::sqrt(input.trace() / static_cast<double>(input.order) / (trace / order));
  return std::isnormal(pi) ? pi : 1;
}

}  // namespace

void Factor::measure(const Vectors& vectors) {
  if (!diagonal) {
    statistic = sum_of_outer_products(vectors);
    return;
  }
  statistic.assign(order, 0);
  for (std::size_t i = 0; i < vectors.count; ++i) {
    const double* vector = vectors.first + i * vectors.stride;
    for (std::size_t j = 0; j < order; ++j) statistic[j] += vector[j] * vector[j];
  }
}

void Factor::observe(double scale, double decay) {
  const Doubles observed = diagonal ? statistic : unpack(statistic, order);
  const double kept = average.empty() ? 0 : decay;
  average.resize(size());
  for (std::size_t i = 0; i < size(); ++i) {
    average[i] = kept * average[i] + (1 - kept) * scale * observed[i];
  }
}

double Factor::trace() const {
  double sum = 0;
  for (std::size_t i = 0; i < order; ++i) sum += average[diagonal ? i : i * order + i];
  return sum;
}

std::optional<Doubles> Factor::invert(double damping, KfacOptions::Inversion method) const {
  std::optional<Doubles> result;
  if (diagonal) {
    result = average;
    for (double& element : *result) element = 1 / (element + damping);
  } else {
    result = damped_inverse(average, order, damping, method);
  }
  const auto fits = [](double x) { return std::abs(x) <= std::numeric_limits<float>::max(); };
  if (result && !std::ranges::all_of(*result, fits)) result.reset();
  return result;
}

std::optional<Doubles> invert(std::span<const Factor> factors, Dampings dampings,
                              const KfacOptions& options, const ForEach& for_each) {
  const double pi = options.use_pi ? pi_of(factors) : 1;
  std::vector<std::optional<Doubles>> inverses(factors.size());
  for_each(factors.size(), [&](std::size_t i) {
    inverses[i] =
        factors[i].invert(i == 0 ? dampings.input * pi : dampings.error / pi, options.inversion);
  });
  Doubles all;
  for (const std::optional<Doubles>& inverse : inverses) {
    if (!inverse) return {};
    all.insert(all.end(), inverse->begin(), inverse->end());
  }
  return all;
}

}  // namespace copse::detail::kfac
