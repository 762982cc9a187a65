#include <Eigen/Core>

#include "devices/cpu/portable/plain_rows.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cpu {

void float64_matmul(const MatmulTask& task) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  using Factor = Eigen::Map<const Matrix, Eigen::Unaligned, Stride>;
  const auto [m, k, n, count] = task.dims;
  // Eigen multiplies small matrices by a loop whose bits depend on where in memory the result is.
  if (std::size_t{m} + k + n < EIGEN_GEMM_TO_COEFFBASED_THRESHOLD) return plain_matmul(task);
  const auto [left, right, result] = task.orders.steps(task.dims);
  for (std::size_t i = 0; i < count; ++i) {
    const Matrix a =
        Factor(elements<double>(task.a) + i * left.matrix, m, k, {left.row, left.column});
    const Matrix b =
        Factor(elements<double>(task.b) + i * right.matrix, k, n, {right.row, right.column});
    Eigen::Map<Matrix, Eigen::Unaligned, Eigen::OuterStride<>> out(
        elements<double>(task.out) + i * result.matrix, m, n, Eigen::OuterStride<>(result.row));
    out.noalias() = a * b;
  }
}

}  // namespace copse::detail::cpu
