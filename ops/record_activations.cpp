// Elementwise functions that are made of others. A branch that `where` drops is fed harmless
// values, since a zero gradient times an infinite slope would be NaN.

#include <copse/ops/autograd.h>
#include <copse/ops/elementwise.h>

#include "ops/recording/record.h"

namespace copse {

using namespace detail;

namespace {

Expr truth(Expr x) { return to(x, DType::boolean); }

}  // namespace

Expr tan(Expr x) {
  const Composite op(x, "tan");
  return sin(x) / cos(x);
}

Expr leaky_relu(Expr x, double slope) {
  const Composite op(x, "leaky_relu");
  return where(x > 0, x, x * slope);
}

Expr silu(Expr x) {
  const Composite op(x, "silu");
  return x * sigmoid(x);
}

Expr hardswish(Expr x) {
  const Composite op(x, "hardswish");
  return x * where(x <= -3, 0, where(x >= 3, 1, (x + 3) / 6));
}

Expr softplus(Expr x, double beta, double threshold) {
  const Composite op(x, "softplus");
  const Expr scaled = x * beta;
  const Expr is_linear = scaled > threshold;
  return where(is_linear, x, log1p(exp(where(is_linear, 0, scaled))) / beta);
}

Expr clamp(Expr x, ExprOrScalar low, ExprOrScalar high) {
  const Composite op(x, "clamp");
  const Expr clamped = minimum(maximum(x, low), high);
  if (std::holds_alternative<Expr>(low) || std::holds_alternative<Expr>(high)) return clamped;
  return where(logical_and(x > low, x < high), x, detach(clamped));
}

Expr logical_and(Expr x, Expr y) {
  const Composite op(x, "logical_and");
  return minimum(truth(x), truth(op.beside(y)));
}

Expr logical_or(Expr x, Expr y) {
  const Composite op(x, "logical_or");
  return maximum(truth(x), truth(op.beside(y)));
}

Expr logical_not(Expr x) {
  const Composite op(x, "logical_not");
  return eq(truth(x), false);
}

}  // namespace copse
