#pragma once

// K-FAC's linear algebra, kept here so that only one of its files compiles Eigen. A symmetric
// matrix is stored either as a square array or *packed*: its lower triangle, column after column.
// Its *order* is its number of rows.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include <copse/kfac.h>

namespace copse::detail::kfac {

using Doubles = std::vector<double>;

/// A view of `count` vectors of `width` elements, which start `stride` elements apart.
struct Vectors {
  const double* first;
  std::size_t count, width, stride;
};

/// Removes the first `count` numbers from `flat`, and returns them.
inline Doubles take_front(std::span<const double>& flat, std::size_t count) {
  const auto front = flat.first(count);
  flat = flat.subspan(count);
  return {front.begin(), front.end()};
}

constexpr std::size_t packed_size(std::size_t order) { return order * (order + 1) / 2; }
Doubles pack(std::span<const double> matrix, std::size_t order);
Doubles unpack(std::span<const double> packed, std::size_t order);

/// The sum of each vector's outer product with itself, packed.
Doubles sum_of_outer_products(const Vectors& vectors);

/// The inverse of a symmetric matrix plus `damping` times the identity. Empty unless that sum is
/// positive definite by more than rounding error.
std::optional<Doubles> damped_inverse(std::span<const double> matrix, std::size_t order,
                                      double damping, KfacOptions::Inversion method);

float dot(std::span<const float> a, std::span<const float> b);

}  // namespace copse::detail::kfac
