#include "ops/recording/decompositions.h"

#include <limits>

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/SVD>

#include "ops/recording/broadcast.h"

namespace copse::detail {
namespace {

using Matrix = Eigen::MatrixXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Inputs = std::span<const Matrix>;

/// A function of matrices. All its operands and its result have the same leading axes.
struct MatrixFunction {
  const char* name;
  Shape (*shape)(const Shape& first_input);
  const char* refusal;  ///< The reason that the user is given if `forward` returns nothing.
  std::optional<Matrix> (*forward)(Inputs x);
  Matrix (*backward)(Inputs x, const Matrix& y, const Matrix& dy, std::size_t input);
};

Index matrix_count(const OpBatch& batch) {
  const Shape& shape = batch.input_type(0).shape;
  return size_of_axes(shape, 0, shape.rank() - 2);
}

Matrix matrix_at(std::span<const double> stack, const Shape& shape, Index i) {
  return Eigen::Map<const RowMajor>(stack.data() + i * shape[-2] * shape[-1], shape[-2], shape[-1]);
}

void store_at(const Matrix& matrix, std::span<double> stack, Index i) {
  Eigen::Map<RowMajor>(stack.data() + i * matrix.size(), matrix.rows(), matrix.cols()) = matrix;
}

/// Calls `visit(call, position in the stack, inputs)`.
template <class Visit>
void for_matrices(const OpBatch& batch, std::size_t input_count, const Visit& visit) {
  std::vector<Matrix> inputs(input_count);
  for (Index call = 0; call < batch.size(); ++call) {
    for (Index i = 0; i < matrix_count(batch); ++i) {
      for (std::size_t input = 0; input < input_count; ++input) {
        inputs[input] =
            matrix_at(batch.input<double>(call, input), batch.input_type(input).shape, i);
      }
      visit(call, i, inputs);
    }
  }
}

CustomOp as_op(const MatrixFunction& f, std::size_t input_count = 1) {
  const auto result = [=](std::span<const TensorType> inputs) {
    return TensorType{f.shape(inputs.front().shape), DType::float64};
  };
  const auto forward = [=](const ForwardBatch& batch) {
    for_matrices(batch, input_count, [&](Index call, Index i, Inputs x) {
      if (x.front().size() == 0) return;
      const std::optional<Matrix> y = f.forward(x);
      if (!y) batch.refuse(call, f.refusal);
      store_at(*y, batch.result<double>(call), i);
    });
  };
  const auto backward = [=](const BackwardBatch& batch, std::size_t input) {
    const Shape& shape = batch.result_type().shape;
    for_matrices(batch, input_count, [&](Index call, Index i, Inputs x) {
      if (x.front().size() == 0) return;
      const Matrix dx = f.backward(x, matrix_at(batch.result<double>(call), shape, i),
                                   matrix_at(batch.upstream<double>(call), shape, i), input);
      store_at(dx, batch.gradient<double>(call), i);
    });
  };
  return CustomOp({f.name, result, forward, backward});
}

Shape same_shape(const Shape& x) { return x; }

/// Whether some pivot is no more than the rounding error of the terms that cancelled to give it.
/// Unlike a condition number, this lets through a matrix that is merely badly scaled.
bool is_singular(const Eigen::PartialPivLU<Matrix>& lu) {
  const Matrix& factors = lu.matrixLU();
  const double error = static_cast<double>(factors.rows()) * std::numeric_limits<double>::epsilon();
  for (Index k = 0; k < factors.rows(); ++k) {
    const double cancelled =
        factors.row(k).head(k).cwiseAbs().dot(factors.col(k).head(k).cwiseAbs());
    if (std::abs(factors(k, k)) <= error * cancelled) return true;
  }
  return false;
}

constexpr MatrixFunction kInverse{
    "inv", same_shape, "the matrix is singular",
    [](Inputs x) -> std::optional<Matrix> {
      const Eigen::PartialPivLU<Matrix> lu(x[0]);
      if (is_singular(lu)) return std::nullopt;
      return lu.inverse();
    },
    [](Inputs, const Matrix& y, const Matrix& dy, std::size_t) -> Matrix {
      const Matrix yt = y.transpose();
      return -(yt * dy * yt);
    }};

constexpr MatrixFunction kPseudoInverse{
    "pinv", [](const Shape& x) { return with_matrices(x, x[-1], x[-2]); },
    "the matrix holds a NaN or an infinity",
    [](Inputs x) -> std::optional<Matrix> {
      if (!x[0].allFinite()) return std::nullopt;
      const Eigen::JacobiSVD<Matrix, Eigen::HouseholderQRPreconditioner> svd(
          x[0], Eigen::ComputeThinU | Eigen::ComputeThinV);
      const Eigen::ArrayXd values = svd.singularValues();
      const Eigen::VectorXd inverses =
          (values > x[1](0, 0) * values[0]).select(values.inverse(), 0);
      return Matrix(svd.matrixV() * inverses.asDiagonal()) * Matrix(svd.matrixU().transpose());
    },
    [](Inputs x, const Matrix& y, const Matrix& dy, std::size_t) -> Matrix {
      const Matrix yt = y.transpose();
      const Matrix dyt = dy.transpose();
      const Matrix left = dyt * y * yt;
      const Matrix right = yt * y * dyt;
      return left - x[0] * y * left + right - right * y * x[0] - yt * dy * yt;
    }};

constexpr MatrixFunction kLogDeterminant{
    "logdet", [](const Shape& x) { return with_matrices(x, 1, 1); }, "",
    [](Inputs x) -> std::optional<Matrix> {
      const Eigen::PartialPivLU<Matrix> lu(x[0]);
      const Eigen::ArrayXd pivots = lu.matrixLU().diagonal();
      const double sign =
          static_cast<double>(lu.permutationP().determinant()) * pivots.sign().prod();
      const double value =
          sign < 0 ? std::numeric_limits<double>::quiet_NaN() : pivots.abs().log().sum();
      return Matrix::Constant(1, 1, value);
    },
    [](Inputs x, const Matrix&, const Matrix& dy, std::size_t) -> Matrix {
      return dy(0, 0) * Matrix(Eigen::PartialPivLU<Matrix>(x[0]).inverse()).transpose();
    }};

Matrix solve_lower(const Matrix& l, const Matrix& b) {
  return l.triangularView<Eigen::Lower>().solve(b);
}

Matrix solve_transposed(const Matrix& l, const Matrix& b) {
  return l.transpose().triangularView<Eigen::Upper>().solve(b);
}

constexpr MatrixFunction kCholesky{
    "cholesky", same_shape, "the matrix is not positive definite",
    [](Inputs x) -> std::optional<Matrix> {
      const Eigen::LLT<Matrix> llt(x[0]);
      if (llt.info() != Eigen::Success || llt.matrixLLT().diagonal().hasNaN()) return std::nullopt;
      return llt.matrixL();
    },
    [](Inputs, const Matrix& l, const Matrix& dy, std::size_t) -> Matrix {
      const Matrix inner = Matrix(l.transpose()) * dy;
      const Matrix symmetric = Matrix(inner.selfadjointView<Eigen::Lower>()) / 2;
      return solve_transposed(l, solve_transposed(l, symmetric).transpose());
    }};

constexpr MatrixFunction kCholeskySolve{
    "cholesky_solve", same_shape, "the factor has a zero on its diagonal",
    [](Inputs x) -> std::optional<Matrix> {
      if ((x[1].diagonal().array() == 0).any()) return std::nullopt;
      return solve_transposed(x[1], solve_lower(x[1], x[0]));
    },
    [](Inputs x, const Matrix& y, const Matrix& dy, std::size_t input) -> Matrix {
      Matrix dx = solve_transposed(x[1], solve_lower(x[1], dy));
      if (input == 0) return dx;
      const Matrix half = dx * Matrix(y.transpose());
      return Matrix(-Matrix(half + half.transpose()) * x[1].triangularView<Eigen::Lower>())
          .triangularView<Eigen::Lower>();
    }};

}  // namespace

const Decompositions& Decompositions::get() {
  static const Decompositions ops{as_op(kInverse), as_op(kPseudoInverse, 2), as_op(kLogDeterminant),
                                  as_op(kCholesky), as_op(kCholeskySolve, 2)};
  return ops;
}

}  // namespace copse::detail
