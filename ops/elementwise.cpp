// The elementwise primitives.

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
  if (op == Op::divide || (op >= Op::sqrt && op <= Op::normal_cdf)) return DType::float32;
  if (dtype == DType::boolean && (op == Op::subtract || op == Op::negate)) {
    first.fail("does not take booleans; use the logical ops, or convert them with `to`");
  }
  return dtype;
}

[[gnu::noinline]] Expr convert_unary(Op op, Expr operand) {
  const Composite x(operand, info(op).name);
  const TensorType type{x.shape(), working_dtype(op, x, x.dtype())};
  return record(op, {conform(x, operand, type)}, type);
}

[[gnu::always_inline]] inline Expr unary(Op op, Expr operand) {
  const Argument x(operand, info(op).name);
  if (x.dtype() != DType::float32) return convert_unary(op, operand);
  return x.tape.append(intern_by_type(x.tape, op, x.type), 1, std::array{x.node});
}

/// One of the operands is an `Expr`.
[[gnu::noinline]] Expr broadcast_binary(Op op, const ExprOrScalar& a, const ExprOrScalar& b) {
  const Composite first(std::get<Expr>(std::holds_alternative<Expr>(a) ? a : b), info(op).name);
  const TensorType type{common_shape(first, common_shape(first, {}, a), b),
                        working_dtype(op, first, common_dtype(first, a, b))};
  if (op == Op::add && type.dtype == DType::boolean) op = Op::maximum;
  return record(op, {conform(first, a, type), conform(first, b, type)},
                {type.shape, is_comparison(op) ? DType::boolean : type.dtype});
}

[[gnu::always_inline]] inline Expr binary(Op op, Expr left, Expr right) {
  const Argument a(left, info(op).name);
  const Argument b = a.beside(right);
  if (a.type != b.type || a.dtype() != DType::float32) return broadcast_binary(op, left, right);
  return a.tape.append(intern_by_type(a.tape, op, a.type), 2, std::array{a.node, b.node});
}

Expr binary(Op op, Expr left, Scalar right) {
  const Argument a(left, info(op).name);
  if (a.dtype() != DType::float32) return broadcast_binary(op, left, right);
  return binary(op, left, record_full(a.tape, a.type, right));
}

Expr binary(Op op, Scalar left, Expr right) {
  const Argument b(right, info(op).name);
  if (b.dtype() != DType::float32) return broadcast_binary(op, left, right);
  return binary(op, record_full(b.tape, b.type, left), right);
}

}  // namespace

Expr add(Expr x, Expr y) { return binary(Op::add, x, y); }
Expr add(Expr x, Scalar y) { return binary(Op::add, x, y); }
Expr sub(Expr x, Expr y) { return binary(Op::subtract, x, y); }
Expr sub(Expr x, Scalar y) { return binary(Op::subtract, x, y); }
Expr sub(Scalar x, Expr y) { return binary(Op::subtract, x, y); }
Expr mul(Expr x, Expr y) { return binary(Op::multiply, x, y); }
Expr mul(Expr x, Scalar y) { return binary(Op::multiply, x, y); }
Expr div(Expr x, Expr y) { return binary(Op::divide, x, y); }
Expr div(Expr x, Scalar y) { return binary(Op::divide, x, y); }
Expr div(Scalar x, Expr y) { return binary(Op::divide, x, y); }

Expr pow(Expr x, ExprOrScalar y) { return broadcast_binary(Op::pow, x, y); }
Expr minimum(Expr x, ExprOrScalar y) { return broadcast_binary(Op::minimum, x, y); }
Expr maximum(Expr x, ExprOrScalar y) { return broadcast_binary(Op::maximum, x, y); }

Expr eq(Expr x, ExprOrScalar y) { return broadcast_binary(Op::equal, x, y); }
Expr lt(Expr x, ExprOrScalar y) { return broadcast_binary(Op::less, x, y); }
Expr le(Expr x, ExprOrScalar y) { return broadcast_binary(Op::less_equal, x, y); }
Expr ne(Expr x, ExprOrScalar y) { return logical_not(eq(Composite(x, "ne"), y)); }
Expr gt(Expr x, ExprOrScalar y) { return broadcast_binary(Op::less, y, Expr(Composite(x, "gt"))); }
Expr ge(Expr x, ExprOrScalar y) {
  return broadcast_binary(Op::less_equal, y, Expr(Composite(x, "ge")));
}

Expr neg(Expr x) { return unary(Op::negate, x); }
Expr abs(Expr x) { return unary(Op::abs, x); }
Expr relu(Expr x) { return unary(Op::relu, x); }
Expr sqrt(Expr x) { return unary(Op::sqrt, x); }
Expr exp(Expr x) { return unary(Op::exp, x); }
Expr log(Expr x) { return unary(Op::log, x); }
Expr log1p(Expr x) { return unary(Op::log1p, x); }
Expr sin(Expr x) { return unary(Op::sin, x); }
Expr cos(Expr x) { return unary(Op::cos, x); }
Expr atan(Expr x) { return unary(Op::atan, x); }
Expr tanh(Expr x) { return unary(Op::tanh, x); }
Expr sigmoid(Expr x) { return unary(Op::sigmoid, x); }
Expr gelu(Expr x) { return x * unary(Op::normal_cdf, Composite(x, "gelu")); }

Expr where(Expr condition, ExprOrScalar x, ExprOrScalar y) {
  const Composite mask(condition, "where");
  mask.require_dtype(DType::boolean, "the condition");
  const TensorType type{common_shape(mask, common_shape(mask, mask.shape(), x), y),
                        common_dtype(mask, x, y)};
  return record(Op::where,
                {conform(mask, x, type), conform(mask, y, type),
                 conform(mask, condition, {type.shape, DType::boolean})},
                type);
}

Expr to(Expr x, DType dtype) {
  const Argument from(x, "to");
  return from.dtype() == dtype ? x : record(Op::convert, {from}, {from.shape(), dtype});
}

Expr dropout(Expr x, double rate, bool training) {
  const Argument input(x, "dropout");
  if (!(rate >= 0 && rate <= 1)) input.fail("rate {} is not between 0 and 1", rate);
  if (rate == 0 || !training) return x;
  input.require_real();
  Tape& tape = input.tape;
  const RandomKey key = tape.next_random_key();
  const MaskData data{static_cast<float>(rate),
                      narrow(key.seed),
                      narrow(key.seed >> 32U),
                      key.step,
                      key.sample,
                      key.ordinal};
  const Expr mask =
      tape.append(intern_by_type(tape, Op::dropout_mask, with_dtype(input.type, DType::float32)), 0,
                  std::bit_cast<MaskWords>(data));
  if (input.dtype() == DType::float32 || rate == 1) return x * mask;
  return x * to(mask, DType::boolean) /
         (1 - rate);  // The mask's own scale has only float32's precision.
}

}  // namespace copse
