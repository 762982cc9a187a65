#include <copse/ops.h>

#include "ops/record.h"

namespace copse {

using namespace detail;

namespace {

Shape linear_shape(const Shape& x, const Parameter& weight, const Parameter* bias) {
  const Shape& w = weight.shape();
  if (w.rank() != 2) fail("linear", "weight '{}' has shape {}, not a matrix's", weight.name(), w);
  if (x != Shape{w[1]}) {
    fail("linear", "weight '{}' {} takes {} inputs, but x has shape {}", weight.name(), w, w[1], x);
  }
  if (bias != nullptr && bias->shape() != Shape{w[0]}) {
    fail("linear", "weight '{}' {} gives {} outputs, but bias '{}' has shape {}", weight.name(), w,
         w[0], bias->name(), bias->shape());
  }
  return {w[0]};
}

Expr record_linear(Expr input, const Parameter& weight, const Parameter* bias) {
  const Argument x(input, "linear");
  Tape& tape = x.tape;
  const ParameterId weight_id = tape.intern(weight.state());
  const ParameterId bias_id = bias == nullptr ? kNone : tape.intern(bias->state());
  const Interned interned = tape.intern({Op::linear, x.shape_id, weight_id, bias_id}, [&] {
    const ShapeId shape = tape.intern(linear_shape(x.shape(), weight, bias));
    return Signature{Op::linear, shape, weight_id, bias_id};
  });
  return tape.append(interned, 1, std::array{x.node});
}

Signature matmul_signature(Tape& tape, const Shape& a, const Shape& b) {
  if (a.rank() < 1 || a.rank() > 2 || b.rank() < 1 || b.rank() > 2) {
    fail("matmul", "takes matrices and vectors, but got shapes {} and {}", a, b);
  }
  if (a[-1] != b[0]) fail("matmul", "the inner extents of shapes {} and {} differ", a, b);
  std::vector<Index> extents;
  if (a.rank() == 2) extents.push_back(a[0]);
  if (b.rank() == 2) extents.push_back(b[1]);
  return {
      .op = Op::matmul,
      .shape = tape.intern(Shape(extents)),
      .dims = {narrow(a.rank() == 2 ? a[0] : 1), narrow(b[0]), narrow(b.rank() == 2 ? b[1] : 1)}};
}

}  // namespace

Expr linear(Expr x, const Parameter& weight) { return record_linear(x, weight, nullptr); }

Expr linear(Expr x, const Parameter& weight, const Parameter& bias) {
  return record_linear(x, weight, &bias);
}

Expr matmul(Expr a, Expr b) {
  const Argument left(a, "matmul");
  Tape& tape = left.tape;
  const Argument right(tape, b, "matmul");
  const Interned interned = tape.intern({Op::matmul, left.shape_id, right.shape_id}, [&] {
    return matmul_signature(tape, left.shape(), right.shape());
  });
  return tape.append(interned, 2, std::array{left.node, right.node});
}

}  // namespace copse
