#include <copse/ops.h>

#include "ops/recording/broadcast.h"
#include "ops/recording/decompositions.h"
#include "ops/recording/layout.h"
#include "ops/recording/rows.h"
#include "runtime/support/access.h"

namespace copse {

using namespace detail;

namespace {

/// A product by a weight, whose shapes have been checked.
struct WeightProduct {
  Op op;
  ParameterId weight;
  ParameterId bias;
  Index outputs;

  /// The signature for an operand of that type, which is a fixed vector or rows of vectors.
  Signature signature(Recorder& recorder, TypeId operand) const {
    const TypeId vector = recorder.intern({outputs}, DType::float32);
    return {op, with_batching(vector, batching_of(operand)), weight, bias};
  }

  /// The product of each vector along the last axis.
  Expr of(const Argument& x) const {
    if (x.rank() > 2) {
      const Shape shape = x.shape();
      const Shape matrix{size_of_axes(shape, 0, shape.rank() - 1), shape[-1]};
      return rearrange(x.beside(of(x.beside(rearrange(x, matrix, Batching::rows)))),
                       with_extent(shape, shape.rank() - 1, outputs), x.batching());
    }
    const Argument input = x.rank() == 1 ? as_fixed(x) : as_rows(x);
    const Interned interned = x.recorder.intern({op, input.type, weight, bias},
                                                [&] { return signature(x.recorder, input.type); });
    return x.recorder.append_sized(interned, input.value_type().extent, std::array{input.node});
  }
};

void check_linear(const Argument& x, const Parameter& weight, const Parameter* bias) {
  x.require_real();
  const Shape& w = weight.shape();
  if (w.rank() != 2) x.fail("weight '{}' has shape {}, not a matrix's", weight.name(), w);
  if (x.rank() == 0 || x.shape()[-1] != w[1]) {
    x.fail("weight '{}' {} takes {} inputs, but x has shape {} in sample {}", weight.name(), w,
           w[1], x.shape(), x.sample());
  }
  if (bias != nullptr && bias->shape() != Shape{w[0]}) {
    x.fail("weight '{}' {} gives {} outputs, but bias '{}' has shape {}", weight.name(), w, w[0],
           bias->name(), bias->shape());
  }
}

Expr linear_in_float64(Expr x, const Parameter& weight, const Parameter* bias) {
  const auto widened = [&](const Parameter& p) {
    return to(x.graph().parameter(p), DType::float64);
  };
  const Expr product = matmul(x, t(widened(weight)));
  return bias == nullptr ? product : product + widened(*bias);
}

[[gnu::noinline]] Expr linear_in_general(Expr input, const Parameter& weight,
                                         const Parameter* bias) {
  const Argument x(input, "linear");
  Recorder& recorder = x.recorder;
  const ParameterId weight_id = recorder.intern(state_of(weight));
  const ParameterId bias_id = bias == nullptr ? kNone : recorder.intern(state_of(*bias));
  const auto checked = [&] {
    check_linear(x, weight, bias);
    return WeightProduct{Op::linear, weight_id, bias_id, weight.shape()[0]};
  };
  if (!x.has_float_vectors()) [[unlikely]] {
    const std::optional<Parameter> given_bias =
        bias == nullptr ? std::nullopt : std::optional(*bias);
    const Composite op(input, "linear", std::tie(input, weight, given_bias));
    const WeightProduct product = checked();
    return x.dtype() == DType::float32 ? product.of(x) : linear_in_float64(x, weight, bias);
  }
  const Interned interned = recorder.intern({Op::linear, x.type, weight_id, bias_id},
                                            [&] { return checked().signature(recorder, x.type); });
  if (is_fixed(x.type)) {
    recorder.remember_linear(*state_of(weight), bias == nullptr ? nullptr : state_of(*bias).get(),
                             x.type, interned);
  }
  return recorder.append_sized(interned, x.value_type().extent, std::array{x.node});
}

/// The parameter that `x` is, if it is a whole matrix that a `linear` could use. Otherwise `kNone`.
ParameterId weight_in(const Argument& x) {
  const Signature& signature = x.tape().signature_of(x.node);
  const bool cut_off = signature.attributes.flow == Flow::never && !x.recorder.context().no_grad;
  return signature.op == Op::parameter && x.rank() == 2 && !cut_off ? signature.parameter : kNone;
}

/// Likewise, if `x` is the transpose of such a parameter.
ParameterId transposed_weight_in(const Argument& x) {
  const Tape& tape = x.tape();
  const Signature& signature = tape.signature_of(x.node);
  const bool cut_off = signature.attributes.flow == Flow::never && !x.recorder.context().no_grad;
  if (signature.op != Op::take_strided || x.rank() != 2 || cut_off) return kNone;
  const Argument source = x.beside(x.recorder.handle(tape.nodes.operands(x.node).front()));
  const Shape shape = x.shape();
  Layout transposed(shape);
  transposed.steps = {1, shape[0]};
  const auto walk = std::bit_cast<StridesWords>(transposed.strides());
  for (std::size_t i = 0; i < walk.size(); ++i) {
    if (tape.nodes.data(x.node, i) != walk[i]) return kNone;
  }
  return source.shape() == Shape{shape[1], shape[0]} ? weight_in(source) : kNone;
}

void check_matmul(const Argument& a, const Argument& b) {
  b.require_dtype(a.dtype(), "like the first operand, the second");
  if (a.dtype() != DType::int64) a.require_real();
  if (a.rank() == 0 || b.rank() == 0) {
    a.fail("takes matrices and vectors, but got shapes {} and {}", a.shape(), b.shape());
  }
  if (a.shape()[-1] != b.shape()[b.rank() == 1 ? 0 : -2]) {
    a.fail("the inner extents of shapes {} and {} differ in sample {}", a.shape(), b.shape(),
           a.sample());
  }
}

/// The shape and the dims of a product whose operands have equal leading axes.
std::pair<Shape, ProductDims> measure_matmul(const Argument& x, const Argument& y) {
  check_matmul(x, y);
  const Shape a = x.shape();
  const Shape b = y.shape();
  Extents extents = extents_of(a);
  extents.pop_back();
  if (b.rank() > 1) extents.push_back(b[-1]);
  return {shape_from(extents),
          {narrow(a.rank() > 1 ? a[-2] : 1), narrow(a[-1]), narrow(b.rank() > 1 ? b[-1] : 1),
           size_of_axes(a, 0, a.rank() - 2)}};
}

/// Of a product's result. Its last extent, if that comes from `y`, varies only where `y`'s does.
Batching batching_of_product(const Argument& x, const Argument& y) {
  if (x.rank() > 2 || (y.rank() > 1 && y.batching() == Batching::ragged)) return Batching::ragged;
  return x.rank() == 2 ? Batching::rows : Batching::fixed;
}

Expr record_matmul(const Argument& x, const Argument& y) {
  if (!is_fixed(x.type) || !is_fixed(y.type)) {
    const auto [shape, dims] = measure_matmul(x, y);
    return record_ragged({Op::matmul}, {x, y}, {shape, x.dtype()}, batching_of_product(x, y), dims);
  }
  const Interned interned = x.recorder.intern({Op::matmul, x.type, y.type}, [&] {
    const auto [shape, dims] = measure_matmul(x, y);
    return Signature{.op = Op::matmul,
                     .type = x.recorder.intern(shape, x.dtype()),
                     .attributes = {.dims = dims, .operand_dtype = x.dtype()}};
  });
  return x.recorder.append(interned, std::array{x.node, y.node});
}

void require_ranks(const Argument& x, Expr y, int rank) {
  if (x.rank() != rank || x.beside(y).rank() != rank) {
    x.fail("takes operands of rank {}, but got shapes {} and {}", rank, x.shape(), y.shape());
  }
}

/// A diagonal of a matrix.
Layout diagonal(const Shape& matrix, Index offset) {
  const Index top = std::clamp<Index>(offset, -matrix[0], 0) * -1;
  const Index left = std::clamp<Index>(offset, 0, matrix[1]);
  Layout layout(Shape{std::min(matrix[0] - top, matrix[1] - left)});
  layout.offset = top * matrix[1] + left;
  layout.steps.front() = matrix[1] + 1;
  return layout;
}

Expr matrices(const Argument& x) {
  x.require_real();
  if (x.rank() < 2) x.fail("takes matrices, but got shape {}", x.shape());
  return to(x, DType::float64);
}

Expr square_matrices(const Argument& x) {
  const Expr stack = matrices(x);
  if (x.shape()[-1] != x.shape()[-2]) x.fail("takes square matrices, but got shape {}", x.shape());
  return stack;
}

}  // namespace

Expr linear(Expr x, const Parameter& weight) {
  Expr y;
  return Recorder::try_linear(y, x, *state_of(weight), nullptr)
             ? y
             : linear_in_general(x, weight, nullptr);
}

Expr linear(Expr x, const Parameter& weight, const Parameter& bias) {
  Expr y;
  return Recorder::try_linear(y, x, *state_of(weight), state_of(bias).get())
             ? y
             : linear_in_general(x, weight, &bias);
}

Expr matmul(Expr x, Expr y) {
  const Composite a(x, "matmul", std::tie(x, y));
  const Argument b = a.beside(y);
  if (const ParameterId weight = transposed_weight_in(b); weight != kNone) {
    check_matmul(a, b);
    return WeightProduct{Op::linear, weight, kNone, b.shape()[1]}.of(a);
  }
  const ParameterId left_weight = b.rank() == 1 ? weight_in(a) : kNone;
  const ParameterId right_weight = weight_in(b);
  if (left_weight == kNone && right_weight == kNone && a.rank() <= 2 && b.rank() <= 2) {
    return record_matmul(a, b);
  }
  check_matmul(a, b);
  if (right_weight != kNone) {
    return WeightProduct{Op::linear_transposed, right_weight, kNone, b.shape()[1]}.of(a);
  }
  if (left_weight != kNone) {
    return WeightProduct{Op::linear, left_weight, kNone, a.shape()[0]}.of(b);
  }
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(x, 0), y), -2);
  if (b.rank() == 1) return squeeze(matmul(x, unsqueeze(y, 1)), -1);
  const auto [left, right] = broadcast_matrices(a, b);
  return record_matmul(left, right);
}

Expr mm(Expr x, Expr y) {
  const Composite op(x, "mm", std::tie(x, y));
  require_ranks(op, y, 2);
  return matmul(x, y);
}

Expr bmm(Expr x, Expr y) {
  const Composite op(x, "bmm", std::tie(x, y));
  require_ranks(op, y, 3);
  if (op.shape()[0] != y.shape()[0]) {
    op.fail("the first extents of shapes {} and {} differ", op.shape(), y.shape());
  }
  return matmul(x, y);
}

Expr dot(Expr x, Expr y) {
  const Composite op(x, "dot", std::tie(x, y));
  require_ranks(op, y, 1);
  if (op.shape() != y.shape()) op.fail("shapes {} and {} differ", op.shape(), y.shape());
  return sum(x * y);
}

Expr outer(Expr x, Expr y) {
  const Composite op(x, "outer", std::tie(x, y));
  require_ranks(op, y, 1);
  return unsqueeze(x, 1) * y;
}

Expr cross(Expr x, Expr y, int dim) {
  const Composite op(x, "cross", std::tie(x, y, dim));
  require_ranks(op, y, op.rank());
  const int axis = op.true_axis(dim);
  if (op.shape()[axis] != 3 || y.shape()[axis] != 3) {
    op.fail("dim {} of shapes {} and {} must have extent 3", dim, op.shape(), y.shape());
  }
  const auto component = [&](Index i, Index j) {
    return select(x, axis, i) * select(y, axis, j) - select(x, axis, j) * select(y, axis, i);
  };
  return stack({component(1, 2), component(2, 0), component(0, 1)}, axis);
}

Expr diag(Expr x, Index offset) {
  const Composite given(x, "diag", std::tie(x, offset));
  if (given.rank() == 2) return take(given, diagonal(given.shape(), offset));
  if (given.rank() != 1) given.fail("takes a vector or a matrix, but got shape {}", given.shape());
  const Index side =
      given.shape()[0] + std::abs(std::clamp(offset, -Shape::kMaxSize, Shape::kMaxSize));
  return place(given.beside(given.recorder.handle(loosened(given))), diagonal({side, side}, offset),
               {side, side});
}

Expr inv(Expr x) {
  const CustomOp& op = Decompositions::get().inverse;
  const Composite given(x, "inv", std::tie(x));
  return to(op(square_matrices(given)), x.dtype());
}

Expr pinv(Expr x, double rcond) {
  const CustomOp& op = Decompositions::get().pseudo_inverse;
  const Composite given(x, "pinv", std::tie(x, rcond));
  const Expr stack = matrices(given);
  if (!(rcond >= 0)) given.fail("rcond {} is not zero or more", rcond);
  const Expr bounds = x.graph().full(with_matrices(x.shape(), 1, 1), rcond, DType::float64);
  return to(op(stack, bounds), x.dtype());
}

Expr logdet(Expr x) {
  const CustomOp& op = Decompositions::get().log_determinant;
  const Composite given(x, "logdet", std::tie(x));
  return to(squeeze(squeeze(op(square_matrices(given)), -1), -1), x.dtype());
}

Expr cholesky(Expr x) {
  const CustomOp& op = Decompositions::get().cholesky;
  const Composite given(x, "cholesky", std::tie(x));
  return to(op(square_matrices(given)), x.dtype());
}

Expr cholesky_solve(Expr x, Expr factor, bool upper) {
  const CustomOp& op = Decompositions::get().cholesky_solve;
  const Composite given(x, "cholesky_solve", std::tie(x, factor, upper));
  const Expr sides = matrices(given);
  const Expr triangle = square_matrices(given.beside(factor));
  if (factor.shape()[-1] != x.shape()[-2]) {
    given.fail("a factor of shape {} does not fit a right-hand side of shape {}", factor.shape(),
               x.shape());
  }
  const auto [b, l] = broadcast_matrices(
      given.beside(sides), given.beside(upper ? transpose(triangle, -2, -1) : triangle));
  return to(op(Expr(b), Expr(l)), promote(x.dtype(), factor.dtype()));
}

}  // namespace copse
