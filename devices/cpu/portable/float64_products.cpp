#include <Eigen/Core>

#include "devices/cpu/portable/plain_rows.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cpu {

void float64_matmul(const RowTask& task) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto [m, k, n, count] = task.attributes.dims.product();
  for (std::size_t row = 0; row < task.rows; ++row) {
    for (std::size_t i = 0; i < count; ++i) {
      const Eigen::Map<const Matrix> a(elements<double>(task.a[row]) + i * m * k, m, k);
      const Eigen::Map<const Matrix> b(elements<double>(task.b[row]) + i * k * n, k, n);
      Eigen::Map<Matrix>(elements<double>(task.out[row]) + i * m * n, m, n).noalias() = a * b;
    }
  }
}

}  // namespace copse::detail::cpu
