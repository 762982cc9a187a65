#pragma once

// Operands broadcast as in NumPy, and are promoted to one dtype as in PyTorch. Functions of real
// numbers turn integers into float32.

#include <variant>

#include <copse/expr.h>

namespace copse {

using ExprOrScalar = std::variant<Expr, Scalar>;

Expr add(Expr x, Expr y);
Expr add(Expr x, Scalar y);
Expr sub(Expr x, Expr y);
Expr sub(Expr x, Scalar y);
Expr sub(Scalar x, Expr y);
Expr mul(Expr x, Expr y);
Expr mul(Expr x, Scalar y);
/// True division, of integers too.
Expr div(Expr x, Expr y);
Expr div(Expr x, Scalar y);
Expr div(Scalar x, Expr y);
Expr neg(Expr x);

inline Expr operator+(Expr x, Expr y) { return add(x, y); }
inline Expr operator+(Expr x, Scalar y) { return add(x, y); }
inline Expr operator+(Scalar x, Expr y) { return add(y, x); }
inline Expr operator-(Expr x, Expr y) { return sub(x, y); }
inline Expr operator-(Expr x, Scalar y) { return sub(x, y); }
inline Expr operator-(Scalar x, Expr y) { return sub(x, y); }
inline Expr operator*(Expr x, Expr y) { return mul(x, y); }
inline Expr operator*(Expr x, Scalar y) { return mul(x, y); }
inline Expr operator*(Scalar x, Expr y) { return mul(y, x); }
inline Expr operator/(Expr x, Expr y) { return div(x, y); }
inline Expr operator/(Expr x, Scalar y) { return div(x, y); }
inline Expr operator/(Scalar x, Expr y) { return div(x, y); }
inline Expr operator-(Expr x) { return neg(x); }
inline Expr& operator+=(Expr& x, const auto& y) { return x = x + y; }
inline Expr& operator-=(Expr& x, const auto& y) { return x = x - y; }
inline Expr& operator*=(Expr& x, const auto& y) { return x = x * y; }
inline Expr& operator/=(Expr& x, const auto& y) { return x = x / y; }

Expr pow(Expr x, ExprOrScalar y);
Expr sqrt(Expr x);
/// `1 / sqrt(x)`.
template <class = void>
Expr rsqrt(Expr x);
Expr abs(Expr x);
Expr exp(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);
Expr atan(Expr x);

Expr tanh(Expr x);
Expr sigmoid(Expr x);
Expr relu(Expr x);
Expr leaky_relu(Expr x, double slope = 0.01);
/// `x` above 0, and `alpha (e^x - 1)` elsewhere.
template <class = void>
Expr elu(Expr x, double alpha = 1);
/// The exact form, `x` times the normal distribution function.
Expr gelu(Expr x);
Expr silu(Expr x);
Expr hardswish(Expr x);
Expr softplus(Expr x, double beta = 1, double threshold = 20);

/// NaN wins. At a tie, each operand gets half of the gradient.
Expr minimum(Expr x, ExprOrScalar y);
Expr maximum(Expr x, ExprOrScalar y);
/// `minimum(maximum(x, low), high)`, except that between two numbers a tie gets no gradient.
Expr clamp(Expr x, ExprOrScalar low, ExprOrScalar high);

/// Comparisons, which yield booleans.
Expr eq(Expr x, ExprOrScalar y);
Expr ne(Expr x, ExprOrScalar y);
Expr lt(Expr x, ExprOrScalar y);
Expr le(Expr x, ExprOrScalar y);
Expr gt(Expr x, ExprOrScalar y);
Expr ge(Expr x, ExprOrScalar y);
inline Expr operator<(Expr x, ExprOrScalar y) { return lt(x, y); }
inline Expr operator<=(Expr x, ExprOrScalar y) { return le(x, y); }
inline Expr operator>(Expr x, ExprOrScalar y) { return gt(x, y); }
inline Expr operator>=(Expr x, ExprOrScalar y) { return ge(x, y); }

/// Whatever is not zero is true.
Expr logical_and(Expr x, Expr y);
Expr logical_or(Expr x, Expr y);
Expr logical_not(Expr x);
/// `x` where the boolean `condition` holds, and `y` elsewhere. Both are computed.
Expr where(Expr condition, ExprOrScalar x, ExprOrScalar y);

/// Returns `x` itself if it has that dtype.
Expr to(Expr x, DType dtype);

/// Zeroes each element with probability `rate` and scales the others by `1 / (1 - rate)`. The mask
/// depends only on the executor's seed, the graph's random step, the sample, and how many masks
/// that sample drew before. Outside training, or at a rate of 0, it returns `x`.
Expr dropout(Expr x, double rate, bool training = true);

}  // namespace copse
