#pragma once

#include <copse/expr.h>
#include <copse/parameter.h>

namespace copse {

/// `weight x + bias` along the last axis of `x`, for a weight of shape `[outputs, inputs]`. The
/// rows of all samples run as one product, however many each has. A float64 `x` is computed in
/// float64.
Expr linear(Expr x, const Parameter& weight);
Expr linear(Expr x, const Parameter& weight, const Parameter& bias);

/// The product of two values that may differ per sample. Each is a vector, a matrix, or matrices
/// along leading axes, which broadcast. Anything times a matrix from `Graph::parameter` or its
/// transpose, and such a matrix times a vector, run as `linear` does.
Expr matmul(Expr x, Expr y);
/// `[n, k]` times `[k, m]`.
Expr mm(Expr x, Expr y);
/// `[b, n, k]` times `[b, k, m]`.
Expr bmm(Expr x, Expr y);
/// Of two vectors.
Expr dot(Expr x, Expr y);
Expr outer(Expr x, Expr y);
/// The vector product along an axis of extent 3. The others broadcast.
Expr cross(Expr x, Expr y, int dim = -1);
/// A vector as a diagonal of a square matrix, or a matrix's diagonal as a vector. A positive
/// `offset` is above the main one.
Expr diag(Expr x, Index offset = 0);

// These take a matrix, or matrices along leading axes, and work in float64 on the host. What they
// refuse throws when the op runs, naming the sample.

/// Refuses a singular matrix.
Expr inv(Expr x);
/// The Moore-Penrose inverse. Singular values up to `rcond` times the largest count as 0.
Expr pinv(Expr x, double rcond = 1e-5);
/// The logarithm of the determinant: NaN if that is negative, and minus infinity if it is 0.
Expr logdet(Expr x);
/// The lower-triangular `L` with `x = L L^T`. It reads the lower triangle, and refuses a matrix
/// that is not positive definite.
Expr cholesky(Expr x);
/// Solves `L L^T y = x` for `y`, or `U^T U y = x` if `upper`. It reads only that triangle of
/// `factor`.
Expr cholesky_solve(Expr x, Expr factor, bool upper = false);

}  // namespace copse
