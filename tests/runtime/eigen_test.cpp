#include <utility>

#include <copse/eigen.h>
#include <copse/executor.h>
#include <copse/ops.h>

#include "tests/support/errors.h"

namespace copse {
namespace {

template <class Argument>
concept ViewsAsVector = requires(Argument&& tensor) {
  as_vector(std::forward<Argument>(tensor));
};
template <class Argument>
concept ViewsAsMatrix = requires(Argument&& tensor) {
  as_matrix(std::forward<Argument>(tensor));
};
template <class Values>
concept Converts = requires(const Values& values) {
  to_tensor(values);
};

static_assert(ViewsAsVector<Tensor&> && ViewsAsVector<const Tensor&>);
static_assert(!ViewsAsVector<Tensor> && !ViewsAsVector<const Tensor>);
static_assert(ViewsAsMatrix<Tensor&> && ViewsAsMatrix<const Tensor&>);
static_assert(!ViewsAsMatrix<Tensor> && !ViewsAsMatrix<const Tensor>);
static_assert(Converts<Eigen::VectorXf> && !Converts<Eigen::VectorXd>);

template <class Values>
void check_converts(const Values& values, const Tensor& expected) {
  CHECK(to_tensor(values) == expected);
  Executor executor;
  Graph graph(executor);
  CHECK(input(graph, values).value() == expected);
}

}  // namespace

TEST_CASE("Eigen vectors of any stride have rank 1") {
  const Eigen::MatrixXf matrix{{1, 2, 3}, {4, 5, 6}};
  check_converts(Eigen::Vector3f(1, 2, 3), {{3}, {1, 2, 3}});
  check_converts(Eigen::RowVector2f(1, 2), {{2}, {1, 2}});
  check_converts(matrix.col(1), {{2}, {2, 5}});
  check_converts(matrix.row(1), {{3}, {4, 5, 6}});
  check_converts(matrix.diagonal(), {{2}, {1, 5}});
  check_converts(Eigen::VectorXf(), Tensor(Shape{0}));
}

TEST_CASE("Eigen matrices of either storage order have rank 2") {
  const Eigen::MatrixXf matrix{{1, 2, 3}, {4, 5, 6}};
  check_converts(matrix, {{2, 3}, {1, 2, 3, 4, 5, 6}});
  check_converts(RowMajorMatrix(matrix), {{2, 3}, {1, 2, 3, 4, 5, 6}});
  check_converts(matrix.transpose(), {{3, 2}, {1, 4, 2, 5, 3, 6}});
  check_converts(matrix.block(0, 1, 1, 2), {{1, 2}, {2, 3}});
  check_converts(matrix.block(0, 2, 2, 1), {{2, 1}, {3, 6}});
}

TEST_CASE("Eigen arrays and expressions are evaluated") {
  const Eigen::Matrix2f matrix{{1, 2}, {3, 4}};
  const Eigen::Vector2d doubles(0.5, -1);
  check_converts(Eigen::Array2f(1, 2), {{2}, {1, 2}});
  check_converts(matrix.array().square(), {{2, 2}, {1, 4, 9, 16}});
  check_converts(matrix * matrix.col(0), {{2}, {7, 15}});
  check_converts(doubles.cast<float>(), {{2}, {0.5F, -1}});
}

TEST_CASE("an Eigen input is copied when it is recorded") {
  Executor executor;
  Graph graph(executor);
  Eigen::Matrix2f matrix{{1, 2}, {3, 4}};
  Eigen::Vector2f vector(1, -1);
  const Expr product = matmul(input(graph, matrix), input(graph, vector));
  matrix.setZero();
  vector.setZero();
  CHECK(product.value() == Tensor({2}, {-1, -1}));
}

TEST_CASE("an Eigen view shares a tensor's elements") {
  Tensor matrix({2, 3}, {1, 2, 3, 4, 5, 6});
  as_matrix(matrix)(1, 0) = 9;
  CHECK(matrix[3] == 9);
  CHECK(as_matrix(std::as_const(matrix)).row(1).sum() == 20);

  Tensor vector({2}, {1, 2});
  as_vector(vector) *= 2;
  CHECK(vector == Tensor({2}, {2, 4}));
  CHECK(as_vector(std::as_const(vector)).data() == vector.values().data());
}

TEST_CASE("an Eigen view of the wrong rank is refused") {
  Tensor column(Shape{3, 1});
  Tensor scalar;
  CHECK_FAILS(as_vector(column), "as_vector: needs rank 1, but the shape is [3, 1]");
  CHECK_FAILS(as_vector(std::as_const(scalar)), "as_vector: needs rank 1, but the shape is []");
  CHECK_FAILS(as_matrix(scalar), "as_matrix: needs rank 2, but the shape is []");
  const Tensor cube(Shape{2, 2, 2});
  CHECK_FAILS(as_matrix(cube), "as_matrix: needs rank 2, but the shape is [2, 2, 2]");
}

}  // namespace copse
