#pragma once

// Conversions to and from Eigen. No other header includes this one, and an application that does
// must put Eigen on its own include path, as by linking `Eigen3::Eigen`.

#include <concepts>
#include <span>
#include <string>

#include <Eigen/Core>

#include <copse/error.h>
#include <copse/graph.h>
#include <copse/tensor.h>

namespace copse {

/// A matrix that is laid out like a tensor of rank 2.
using RowMajorMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

namespace detail {

/// For any other scalar, pass `values.cast<float>()`.
template <class Values>
concept HoldsFloats = std::same_as<typename Values::Scalar, float>;

inline const Shape& shape_of_rank(const Tensor& tensor, int rank, const char* where) {
  if (tensor.shape().rank() != rank) {
    throw Error(std::string(where) + ": needs rank " + std::to_string(rank) +
                ", but the shape is " + to_string(tensor.shape()));
  }
  return tensor.shape();
}

}  // namespace detail

/// A view of a tensor of rank 1; any other rank throws. It copies nothing, and is valid until the
/// tensor is destroyed, assigned to or moved from. A temporary is therefore refused.
inline Eigen::Map<Eigen::VectorXf> as_vector(Tensor& tensor) {
  return {tensor.values().data(), detail::shape_of_rank(tensor, 1, "as_vector")[0]};
}
inline Eigen::Map<const Eigen::VectorXf> as_vector(const Tensor& tensor) {
  return {tensor.values().data(), detail::shape_of_rank(tensor, 1, "as_vector")[0]};
}
void as_vector(const Tensor&&) = delete;

/// Like `as_vector`, for a tensor of rank 2.
inline Eigen::Map<RowMajorMatrix> as_matrix(Tensor& tensor) {
  const Shape& shape = detail::shape_of_rank(tensor, 2, "as_matrix");
  return {tensor.values().data(), shape[0], shape[1]};
}
inline Eigen::Map<const RowMajorMatrix> as_matrix(const Tensor& tensor) {
  const Shape& shape = detail::shape_of_rank(tensor, 2, "as_matrix");
  return {tensor.values().data(), shape[0], shape[1]};
}
void as_matrix(const Tensor&&) = delete;

/// A copy of any dense matrix, array or expression, whatever its storage order and strides.
///
/// The type decides the rank: 1 for a row or column vector, and 2 for anything else, even a
/// `MatrixXf` that happens to have one column.
template <detail::HoldsFloats Values>
Tensor to_tensor(const Eigen::DenseBase<Values>& values) {
  if constexpr (Values::IsVectorAtCompileTime) {
    Tensor tensor(Shape{values.size()});
    as_vector(tensor).noalias() = values.derived().matrix();
    return tensor;
  } else {
    Tensor tensor(Shape{values.rows(), values.cols()});
    as_matrix(tensor).noalias() = values.derived().matrix();
    return tensor;
  }
}

/// Records `to_tensor(values)` as a constant. The caller's storage is free on return.
template <detail::HoldsFloats Values>
Expr input(Graph& graph, const Eigen::DenseBase<Values>& values) {
  if constexpr (Values::IsVectorAtCompileTime) {
    // The usual input, a contiguous vector, needs no allocation on its way to the graph.
    const Eigen::Ref<const Eigen::VectorXf> contiguous(values.derived().matrix());
    return graph.input(std::span(contiguous.data(), contiguous.size()));
  } else {
    return graph.constant(to_tensor(values));
  }
}

}  // namespace copse
