#include <Eigen/Core>

#include "devices/cpu/portable/plain_rows.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cpu {

void float64_matmul(const RowTask& task) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto [m, k, n, count] = task.attributes.dims.product();
  // Eigen multiplies small matrices by a loop whose bits depend on where in memory the result is.
  if (std::size_t{m} + k + n < EIGEN_GEMM_TO_COEFFBASED_THRESHOLD) return plain_matmul(task);
  for (std::size_t row = 0; row < task.rows; ++row) {
    for (std::size_t i = 0; i < count; ++i) {
      const Eigen::Map<const Matrix> a(elements<double>(task.a[row]) + i * m * k, m, k);
      const Eigen::Map<const Matrix> b(elements<double>(task.b[row]) + i * k * n, k, n);
      Eigen::Map<Matrix>(elements<double>(task.out[row]) + i * m * n, m, n).noalias() = a * b;
    }
  }
}

}  // namespace copse::detail::cpu
