#pragma once

#include <functional>
#include <string>

#include "nn/kfac/algebra.h"

namespace copse::detail::kfac {

/// One Kronecker factor: the second moments of a layer's inputs, or of its *errors*, the gradients
/// at its outputs. If `diagonal` is set, each matrix below holds only its diagonal.
struct Factor {
  std::string name;
  std::size_t order;
  bool diagonal;

  Doubles statistic;  ///< The packed sum of outer products that the last refresh measured.
  Doubles average;    ///< Its running average. Only the rank that inverts the factor has it.
  Doubles inverse;    ///< The damped inverse of the average. Empty until one is computed.

  std::size_t statistic_size() const { return diagonal ? order : packed_size(order); }
  Shape shape() const { return diagonal ? Shape{order} : Shape{order, order}; }
  std::size_t size() const { return diagonal ? order : order * order; }

  /// Sets the statistic from the inputs or errors of one batch.
  void measure(const Vectors& vectors);
  /// Moves the average towards `scale` times the statistic. The first call sets it to that value.
  void observe(double scale, double decay);
  double trace() const;
  /// The damped inverse of the average. Empty if it does not exist, or overflows float32.
  std::optional<Doubles> invert(double damping, KfacOptions::Inversion method) const;
};

/// Calls `body` with each number below `count`, perhaps on several threads.
using ForEach =
    std::function<void(std::size_t count, const std::function<void(std::size_t)>& body)>;

struct Dampings {
  double input, error;
};

/// Inverts a weight's factors: the input factor, which comes first, and then the error factors.
/// Returns the inverses concatenated, or nothing if any of them fails.
std::optional<Doubles> invert(std::span<const Factor> factors, Dampings dampings,
                              const KfacOptions& options, const ForEach& for_each);

}  // namespace copse::detail::kfac
