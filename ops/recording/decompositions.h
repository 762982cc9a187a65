#pragma once

#include <copse/ops/custom.h>

namespace copse::detail {

/// The ops that factorise a matrix. They are custom ops on Eigen, with no kernel of their own. Each
/// takes stacks of float64 matrices that all have the same leading axes.
struct Decompositions {
  static const Decompositions& get();

  CustomOp inverse;
  CustomOp pseudo_inverse;   ///< Its second input is `rcond`, as a 1 by 1 matrix.
  CustomOp log_determinant;  ///< Its result is a 1 by 1 matrix.
  CustomOp cholesky;
  CustomOp cholesky_solve;  ///< Its inputs are the right-hand side and the lower factor.
};

}  // namespace copse::detail
