#include <copse/ops/autograd.h>
#include <copse/ops/elementwise.h>

#include "ops/recording/broadcast.h"
#include "runtime/ir/dropout_mask.h"

namespace copse {

using namespace detail;

namespace {

/// The dtype that `op` computes in, for operands of `dtype`.
DType working_dtype(Op op, const Argument& first, DType dtype) {
  first.require_arithmetic(dtype);
  if (is_floating(dtype)) return dtype;
  if (has_trait(op, kReal)) return DType::float32;
  if (dtype == DType::boolean && has_trait(op, kNoBooleans)) {
    first.fail("does not take booleans; use the logical ops, or convert them with `to`");
  }
  return dtype;
}

/// Records an op whose result has the type of `x`, and whose operands need no broadcasting.
template <class Nodes, class Words = Data>
[[gnu::always_inline]] inline Expr record_like(Op op, const Argument& x, const Nodes& operands,
                                               const Words& data = {}) {
  const Interned interned = intern_by_type(x.recorder, op, x.type);
  if (is_plain(x.type)) x.recorder.remember_elementwise(op, interned);
  return x.recorder.append_sized(interned, x.value_type().extent, operands, data);
}

/// `x` in the dtype that `op` computes in.
Argument working_operand(Op op, const Argument& x) {
  if (x.dtype() == DType::float32) return x;
  return x.beside(to(Composite(x, x.op), working_dtype(op, x, x.dtype())));
}

[[gnu::noinline]] Expr unary_in_general(Expr operand, Op op) {
  const Argument x = working_operand(op, {operand, info(op).name});
  return record_like(op, x, std::array{x.node});
}

[[gnu::always_inline]] inline Expr unary(Op op, Expr operand) {
  Expr result;
  return Recorder::try_elementwise(op, result, operand) ? result : unary_in_general(operand, op);
}

/// Records an op with the trait `kNumber`.
Expr with_number(Op op, Expr operand, double number) {
  const Argument x = working_operand(op, {operand, info(op).name});
  return record_like(op, x, std::array{x.node}, fill_pattern(number, x.dtype()));
}

/// The general case, which broadcasts and converts. At least one operand is an `Expr`.
[[gnu::noinline]] Expr broadcast_binary(Op op, const ExprOrScalar& a, const ExprOrScalar& b) {
  const Composite first(std::get<Expr>(std::holds_alternative<Expr>(a) ? a : b), info(op).name,
                        std::tie(a, b));
  const Shape shape = common_shape(first, common_shape(first, {}, a), b);
  const DType dtype = working_dtype(op, first, common_dtype(first, a, b));
  if (op == Op::add && dtype == DType::boolean) op = Op::maximum;
  return record_broadcast(op, first, {{a, dtype}, {b, dtype}},
                          {shape, has_trait(op, kCompares) ? DType::boolean : dtype});
}

[[gnu::noinline]] Expr binary_in_general(Expr left, Expr right, Op op) {
  const Argument a(left, info(op).name);
  const Argument b = a.beside(right);
  // Whether `y` has the type of `x`, or of one of its rows.
  const auto spans = [](const Argument& x, const Argument& y) {
    return x.value_type() == y.value_type() ||
           (x.batching() == Batching::rows && y.type == with_batching(x.type, Batching::fixed));
  };
  if (a.dtype() == DType::float32) {
    if (spans(a, b)) return record_like(op, a, std::array{a.node, b.node});
    if (spans(b, a)) return record_like(op, b, std::array{a.node, b.node});
  }
  return broadcast_binary(op, left, right);
}

[[gnu::always_inline]] inline Expr binary(Op op, Expr left, Expr right) {
  Expr result;
  return Recorder::try_elementwise(op, result, left, right) ? result
                                                            : binary_in_general(left, right, op);
}

/// Whether a number beside `x` can be the data of an op, rather than a constant of its shape.
bool takes_numbers(Expr x, Op op) { return is_floating(Argument(x, info(op).name).dtype()); }

}  // namespace

Expr add(Expr x, Expr y) { return binary(Op::add, x, y); }
Expr sub(Expr x, Expr y) { return binary(Op::subtract, x, y); }
Expr mul(Expr x, Expr y) { return binary(Op::multiply, x, y); }
Expr div(Expr x, Expr y) { return binary(Op::divide, x, y); }

Expr add(Expr x, Scalar y) {
  return takes_numbers(x, Op::add) ? with_number(Op::add_number, x, y.real())
                                   : broadcast_binary(Op::add, x, y);
}
Expr sub(Expr x, Scalar y) {
  return takes_numbers(x, Op::subtract)
             ? with_number(Op::add_number, Composite(x, "sub"), -y.real())
             : broadcast_binary(Op::subtract, x, y);
}
Expr sub(Scalar x, Expr y) {
  return takes_numbers(y, Op::subtract) ? with_number(Op::subtract_from_number, y, x.real())
                                        : broadcast_binary(Op::subtract, x, y);
}
Expr mul(Expr x, Scalar y) {
  return takes_numbers(x, Op::multiply) ? with_number(Op::multiply_by_number, x, y.real())
                                        : broadcast_binary(Op::multiply, x, y);
}
Expr div(Expr x, Scalar y) { return with_number(Op::divide_by_number, x, y.real()); }
Expr div(Scalar x, Expr y) { return broadcast_binary(Op::divide, x, y); }

Expr pow(Expr x, ExprOrScalar y) { return broadcast_binary(Op::pow, x, y); }
Expr minimum(Expr x, ExprOrScalar y) { return broadcast_binary(Op::minimum, x, y); }
Expr maximum(Expr x, ExprOrScalar y) { return broadcast_binary(Op::maximum, x, y); }

Expr eq(Expr x, ExprOrScalar y) { return broadcast_binary(Op::equal, x, y); }
Expr lt(Expr x, ExprOrScalar y) { return broadcast_binary(Op::less, x, y); }
Expr le(Expr x, ExprOrScalar y) { return broadcast_binary(Op::less_equal, x, y); }
Expr ne(Expr x, ExprOrScalar y) { return logical_not(eq(Composite(x, "ne", std::tie(x, y)), y)); }
Expr gt(Expr x, ExprOrScalar y) {
  return broadcast_binary(Op::less, y, Expr(Composite(x, "gt", std::tie(x, y))));
}
Expr ge(Expr x, ExprOrScalar y) {
  return broadcast_binary(Op::less_equal, y, Expr(Composite(x, "ge", std::tie(x, y))));
}

Expr neg(Expr x) { return unary(Op::negate, x); }
Expr abs(Expr x) { return unary(Op::abs, x); }
Expr relu(Expr x) { return unary(Op::relu, x); }
Expr sqrt(Expr x) { return unary(Op::sqrt, x); }
template <class>
Expr rsqrt(Expr x) {
  return unary(Op::rsqrt, x);
}
template Expr rsqrt(Expr);
Expr exp(Expr x) { return unary(Op::exp, x); }
Expr log(Expr x) { return unary(Op::log, x); }
Expr log1p(Expr x) { return unary(Op::log1p, x); }
Expr sin(Expr x) { return unary(Op::sin, x); }
Expr cos(Expr x) { return unary(Op::cos, x); }
Expr atan(Expr x) { return unary(Op::atan, x); }
Expr tanh(Expr x) { return unary(Op::tanh, x); }
Expr sigmoid(Expr x) { return unary(Op::sigmoid, x); }
Expr gelu(Expr x) { return unary(Op::gelu, x); }
Expr leaky_relu(Expr x, double slope) { return with_number(Op::leaky_relu, x, slope); }
template <class>
Expr elu(Expr x, double alpha) {
  return with_number(Op::elu, x, alpha);
}
template Expr elu(Expr, double);

Expr where(Expr condition, ExprOrScalar x, ExprOrScalar y) {
  const Composite mask(condition, "where", std::tie(condition, x, y));
  mask.require_dtype(DType::boolean, "the condition");
  const TensorType type{common_shape(mask, common_shape(mask, mask.shape(), x), y),
                        common_dtype(mask, x, y)};
  return record_broadcast(Op::where, mask,
                          {{x, type.dtype}, {y, type.dtype}, {condition, DType::boolean}}, type);
}

Expr to(Expr x, DType dtype) {
  const Composite from(x, "to", std::tie(x, dtype));
  if (from.dtype() == dtype) return x;
  return record_broadcast(Op::convert, from, {{x, from.dtype()}}, {from.shape(), dtype});
}

namespace {

[[gnu::noinline]] Expr record_dropout(Expr x, double rate, bool training) {
  const Composite input(x, "dropout", std::tie(x, rate));
  if (!(rate >= 0 && rate <= 1)) input.fail("rate {} is not between 0 and 1", rate);
  if (rate == 0 || !training) return x;
  input.require_real();
  Recorder& recorder = input.recorder;
  const RandomKey key = recorder.next_random_key();
  const MaskData data{static_cast<float>(rate),
                      narrow(key.seed),
                      narrow(key.seed >> 32U),
                      key.step,
                      key.sample,
                      key.ordinal};
  // A mask is drawn whole, so that its elements do not depend on its batching.
  const auto words = std::bit_cast<MaskWords>(data);
  const Expr mask =
      is_fixed(input.type)
          ? recorder.append(
                intern_by_type(recorder, Op::dropout_mask, with_dtype(input.type, DType::float32)),
                {}, words)
          : record_ragged({Op::dropout_mask}, input, {},
                          recorder.intern(input.shape(), DType::float32, input.batching()), {},
                          words);
  if (input.dtype() == DType::float32 || rate == 1) return x * mask;
  // The mask's own scale has only float32's precision.
  return x * to(mask, DType::boolean) / (1 - rate);
}

}  // namespace

Expr dropout(Expr x, double rate, bool training) {
  return rate == 0 && Recorder::is_recent(x) ? x : record_dropout(x, rate, training);
}

// The rest are made of the primitives above. Where `where` drops a branch, that branch is fed
// harmless values, since its zero gradient times an infinite slope would be NaN.

namespace {

Expr truth(Expr x) { return to(x, DType::boolean); }

}  // namespace

Expr tan(Expr x) {
  const Composite op(x, "tan", std::tie(x));
  return sin(x) / cos(x);
}

Expr silu(Expr x) {
  const Composite op(x, "silu", std::tie(x));
  return x * sigmoid(x);
}

Expr hardswish(Expr x) {
  const Composite op(x, "hardswish", std::tie(x));
  return x * where(x <= -3, 0, where(x >= 3, 1, (x + 3) / 6));
}

Expr softplus(Expr x, double beta, double threshold) {
  const Composite op(x, "softplus", std::tie(x, beta, threshold));
  const Expr scaled = x * beta;
  const Expr is_linear = scaled > threshold;
  return where(is_linear, x, log1p(exp(where(is_linear, 0, scaled))) / beta);
}

Expr clamp(Expr x, ExprOrScalar low, ExprOrScalar high) {
  const Composite op(x, "clamp", std::tie(x, low, high));
  const Expr clamped = minimum(maximum(x, low), high);
  if (std::holds_alternative<Expr>(low) || std::holds_alternative<Expr>(high)) return clamped;
  return where(logical_and(x > low, x < high), x, detach(clamped));
}

Expr logical_and(Expr x, Expr y) {
  const Composite op(x, "logical_and", std::tie(x, y));
  return minimum(truth(x), truth(op.beside(y)));
}

Expr logical_or(Expr x, Expr y) {
  const Composite op(x, "logical_or", std::tie(x, y));
  return maximum(truth(x), truth(op.beside(y)));
}

Expr logical_not(Expr x) {
  const Composite op(x, "logical_not", std::tie(x));
  return eq(truth(x), false);
}

}  // namespace copse
