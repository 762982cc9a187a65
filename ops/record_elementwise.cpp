#include <copse/ops.h>

#include "ops/dropout_mask.h"
#include "ops/record.h"

namespace copse {

using namespace detail;

namespace {

[[gnu::always_inline]] inline Expr unary(Op op, Expr operand) {
  const Argument x(operand, info(op).name);
  return x.tape.append(intern_by_shape(x.tape, op, x.shape_id), 1, std::array{x.node});
}

Expr expand(const Argument& scalar, ShapeId shape) {
  return scalar.tape.append(intern_by_shape(scalar.tape, Op::expand, shape), 1,
                            std::array{scalar.node});
}

[[gnu::always_inline]] inline Expr append_binary(Op op, const Argument& a, const Argument& b) {
  return a.tape.append(intern_by_shape(a.tape, op, a.shape_id), 2, std::array{a.node, b.node});
}

[[gnu::noinline]] Expr broadcast(Op op, Argument a, Argument b) {
  const char* name = info(op).name;
  if (a.shape().rank() == 0) return append_binary(op, {expand(a, b.shape_id), name}, b);
  if (b.shape().rank() == 0) return append_binary(op, a, {expand(b, a.shape_id), name});
  fail(name, "shapes {} and {} differ, and neither is a scalar's", a.shape(), b.shape());
}

[[gnu::always_inline]] inline Expr binary(Op op, Expr left, Expr right) {
  const Argument a(left, info(op).name);
  const Argument b(a.tape, right, info(op).name);
  return a.shape_id == b.shape_id ? append_binary(op, a, b) : broadcast(op, a, b);
}

/// `value` in the shape of `other`, its fellow operand of `op`.
Expr like(Op op, Expr other, float value) {
  const Argument x(other, info(op).name);
  return record_full(x.tape, x.shape_id, value);
}

Expr binary(Op op, Expr a, float b) { return binary(op, a, like(op, a, b)); }
Expr binary(Op op, float a, Expr b) { return binary(op, like(op, b, a), b); }

}  // namespace

Expr operator+(Expr a, Expr b) { return binary(Op::add, a, b); }
Expr operator-(Expr a, Expr b) { return binary(Op::subtract, a, b); }
Expr operator*(Expr a, Expr b) { return binary(Op::multiply, a, b); }
Expr operator/(Expr a, Expr b) { return binary(Op::divide, a, b); }
Expr operator+(Expr a, float b) { return binary(Op::add, a, b); }
Expr operator-(Expr a, float b) { return binary(Op::subtract, a, b); }
Expr operator*(Expr a, float b) { return binary(Op::multiply, a, b); }
Expr operator/(Expr a, float b) { return binary(Op::divide, a, b); }
Expr operator+(float a, Expr b) { return binary(Op::add, a, b); }
Expr operator-(float a, Expr b) { return binary(Op::subtract, a, b); }
Expr operator*(float a, Expr b) { return binary(Op::multiply, a, b); }
Expr operator/(float a, Expr b) { return binary(Op::divide, a, b); }

Expr operator-(Expr x) { return unary(Op::negate, x); }
Expr tanh(Expr x) { return unary(Op::tanh, x); }
Expr sigmoid(Expr x) { return unary(Op::sigmoid, x); }
Expr relu(Expr x) { return unary(Op::relu, x); }
Expr exp(Expr x) { return unary(Op::exp, x); }
Expr log(Expr x) { return unary(Op::log, x); }

Expr dropout(Expr x, float rate) {
  const Argument input(x, "dropout");
  if (!(rate >= 0 && rate <= 1)) fail("dropout", "rate {} is not between 0 and 1", rate);
  if (rate == 0) return x;
  Tape& tape = input.tape;
  const RandomKey key = tape.next_random_key();
  const MaskData data{rate,     narrow(key.seed), narrow(key.seed >> 32U),
                      key.step, key.sample,       key.ordinal};
  return x * tape.append(intern_by_shape(tape, Op::dropout_mask, input.shape_id), 0,
                         std::bit_cast<MaskWords>(data));
}

}  // namespace copse
