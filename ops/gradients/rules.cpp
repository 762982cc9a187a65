#include "ops/gradients/rules.h"

#include <bit>
#include <numbers>
#include <vector>

#include "runtime/ir/custom_kernel.h"
#include "runtime/ir/strides.h"
#include "runtime/ir/views.h"
#include "runtime/support/fail.h"

namespace copse::detail {

Operand GradientRules::gradient_of(std::size_t operand) {
  const auto x = primal_.operands;
  const Operand& y = primal_.result;
  const Operand& dy = primal_.upstream;
  const std::uint32_t width = x[operand].width;
  using enum Op;

  switch (primal_.instruction.op) {
    case copy:
    case watch:
    case add:
    case sum:
      return dy;
    case convert:
      return cast(dy, attributes_.dtype, attributes_.operand_dtype);
    case where:
      return operand == 0 ? map(where, {dy, constant(0), x[2]})
                          : map(where, {constant(0), dy, x[2]});

    case subtract:
      return operand == 0 ? dy : map(negate, {dy});
    case multiply:
      return map(multiply, {dy, x[1 - operand]});
    case divide: {
      const Operand quotient = map(divide, {dy, x[1]});
      return operand == 0 ? quotient : map(negate, {map(multiply, {quotient, y})});
    }
    case pow:
      return pow_gradient(operand);
    case minimum:
    case maximum:
      return extremum_gradient(operand);

    case negate:
      return map(negate, {dy});
    case abs: {
      const Operand zero = constant(0);
      const Operand falling = map(where, {map(negate, {dy}), zero, compare(less, x[0], zero)});
      return map(where, {dy, falling, compare(less, zero, x[0])});
    }
    case relu:
      return map(relu_gradient, {y, dy});
    case sqrt:
      return map(divide, {dy, map(add, {y, y})});
    case exp:
      return map(multiply, {dy, y});
    case log:
      return map(divide, {dy, x[0]});
    case log1p:
      return map(divide, {dy, map(add, {x[0], constant(1)})});
    case sin:
      return map(multiply, {dy, map(cos, {x[0]})});
    case cos:
      return map(negate, {map(multiply, {dy, map(sin, {x[0]})})});
    case atan:
      return map(divide, {dy, map(add, {map(multiply, {x[0], x[0]}), constant(1)})});
    case tanh:
      return map(tanh_gradient, {y, dy});
    case sigmoid:
      return map(sigmoid_gradient, {y, dy});
    case normal_cdf: {
      const Operand exponent = map(multiply, {map(multiply, {x[0], x[0]}), constant(-0.5)});
      const Operand peak = constant(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
      return map(multiply, {dy, map(multiply, {map(exp, {exponent}), peak})});
    }

    case cat:
      return part_of(dy, operand);
    case take_strided:
      return emit(add_strided, width, {dy});
    case add_strided:
      return emit(take_strided, width, {dy});
    case gather:
      return emit(scatter, width, {dy, x[1]});
    case scatter:
      return emit(gather, width, {dy, x[1]});

    case expand:
      return emit(reduce_sum, width, {dy});
    case reduce_sum:
      return emit(expand, width, {dy});
    case reduce_max:
      return reduce_max_gradient();
    case softmax:
      return map(multiply, {y, map(subtract, {dy, run_totals(map(multiply, {dy, y}))})});
    case log_softmax:
      return map(subtract, {dy, map(multiply, {map(exp, {y}), run_totals(dy)})});
    case cross_entropy:
      return emit(cross_entropy_gradient, width, {x[0], dy});

    case linear:
    case linear_transposed:
      return linear_gradient(operand);
    case matmul:
      return matmul_gradient(operand);
    case custom:
      return gradient_by_callback(operand);

    // These have no operands, have no gradient, are gone after merging, or are themselves
    // gradients.
    case input:
    case parameter:
    case lookup:
    case slice:
    case full:
    case dropout_mask:
    case equal:
    case less:
    case less_equal:
    case largest:
    case argmax:
    case call:
    case tanh_gradient:
    case sigmoid_gradient:
    case relu_gradient:
    case cross_entropy_gradient:
    case custom_gradient:
    case accumulate:
    case accumulate_outer:
      break;
  }
  fail("backward", "{} has no gradient", info(primal_.instruction.op).name);
}

Instruction GradientRules::like_primal(Op op, std::uint32_t width) const {
  const Instruction& primal = primal_.instruction;
  return {.op = op,
          .rows = primal.rows,
          .width = width,
          .first_word = primal.first_word,
          .attributes = {attributes_.dims, attributes_.dtype, attributes_.dtype},
          .origin = primal.origin};
}

Operand GradientRules::emit(Op op, std::uint32_t width, std::initializer_list<Operand> operands) {
  return code_.emit(like_primal(op, width), operands);
}

Operand GradientRules::emit_uniform(Instruction instruction, std::span<const std::uint32_t> data,
                                    std::initializer_list<Operand> operands) {
  instruction.first_word = code_.add_data(data, instruction.rows);
  return code_.emit(instruction, operands);
}

Operand GradientRules::map(Op op, std::initializer_list<Operand> operands) {
  return emit(op, operands.begin()->width, operands);
}

Operand GradientRules::constant(double value) {
  return emit_uniform(like_primal(Op::full, primal_.operands[0].width),
                      fill_pattern(value, attributes_.dtype), {});
}

Operand GradientRules::compare(Op op, const Operand& a, const Operand& b) {
  Instruction comparison = like_primal(op, a.width / floats_per_element(attributes_.dtype));
  comparison.attributes.dtype = DType::boolean;
  return code_.emit(comparison, {a, b});
}

Operand GradientRules::cast(const Operand& x, DType from, DType to) {
  Instruction conversion =
      like_primal(Op::convert, x.width / floats_per_element(from) * floats_per_element(to));
  conversion.attributes = {.dtype = to, .operand_dtype = from};
  return code_.emit(conversion, {x});
}

// At a base or a power of 0, the usual formulas would multiply 0 by an infinity. The slope there is
// 0, and putting 1 for the base gives just that.
Operand GradientRules::pow_gradient(std::size_t operand) {
  const Operand& base = primal_.operands[0];
  const Operand& power = primal_.operands[1];
  const Operand zero = constant(0);
  const Operand one = constant(1);
  if (operand == 0) {
    const Operand safe = map(Op::where, {one, base, compare(Op::equal, power, zero)});
    const Operand lowered = map(Op::pow, {safe, map(Op::subtract, {power, one})});
    return map(Op::multiply, {primal_.upstream, map(Op::multiply, {power, lowered})});
  }
  const Operand at_zero = map(Op::where, {one, base, compare(Op::less_equal, zero, power)});
  const Operand safe = map(Op::where, {at_zero, base, compare(Op::equal, base, zero)});
  return map(Op::multiply,
             {primal_.upstream, map(Op::multiply, {primal_.result, map(Op::log, {safe})})});
}

// As in PyTorch, two equal operands get half each.
Operand GradientRules::extremum_gradient(std::size_t operand) {
  const Operand& own = primal_.operands[operand];
  const Operand& other = primal_.operands[1 - operand];
  const Operand& dy = primal_.upstream;
  const Operand share =
      map(Op::where, {map(Op::multiply, {dy, constant(0.5)}), dy, compare(Op::equal, own, other)});
  const Operand lost = primal_.instruction.op == Op::maximum ? compare(Op::less, own, other)
                                                             : compare(Op::less, other, own);
  return map(Op::where, {constant(0), share, lost});
}

// The elements that equal the maximum share its gradient evenly.
Operand GradientRules::reduce_max_gradient() {
  const Operand& x = primal_.operands[0];
  const Operand is_top = compare(Op::equal, x, emit(Op::expand, x.width, {primal_.result}));
  const Operand winners = cast(is_top, DType::boolean, attributes_.dtype);
  const Operand count = emit(Op::reduce_sum, primal_.result.width, {winners});
  return map(Op::multiply,
             {winners, emit(Op::expand, x.width, {map(Op::divide, {primal_.upstream, count})})});
}

// Each element becomes the sum of its run.
Operand GradientRules::run_totals(const Operand& x) {
  const std::uint32_t totals =
      attributes_.dims.runs().count * floats_per_element(attributes_.dtype);
  return emit(Op::expand, x.width, {emit(Op::reduce_sum, totals, {x})});
}

Operand GradientRules::part_of(const Operand& joined, std::size_t operand) const {
  std::uint32_t begin = 0;
  for (const Operand& earlier : primal_.operands.first(operand)) begin += earlier.width;
  return joined.columns(begin, primal_.operands[operand].width);
}

Operand GradientRules::linear_gradient(std::size_t operand) {
  const LinearView linear(primal_.instruction, primal_.operands);
  if (&primal_.operands[operand] == linear.bias) return primal_.upstream;
  if (linear_input_gradient_ == kNone) {
    Instruction back =
        like_primal(linear.transposed ? Op::linear : Op::linear_transposed, linear.depth);
    back.parameter = linear.weight;
    back.attributes.dims = ProductDims{1, primal_.instruction.width, linear.depth};
    linear_input_gradient_ = code_.append(back, {&primal_.upstream, 1});
  }
  return part_of(code_.whole(linear_input_gradient_), operand);
}

Operand GradientRules::matmul_gradient(std::size_t operand) {
  const auto [m, k, n, count] = attributes_.dims.product();
  const Operand& a = primal_.operands[0];
  const Operand& b = primal_.operands[1];
  const Operand& dy = primal_.upstream;
  const auto matmul = [&](const Operand& left, const Operand& right, ProductDims dims) {
    Instruction product = like_primal(Op::matmul, primal_.operands[operand].width);
    product.attributes.dims = dims;
    return code_.emit(product, {left, right});
  };
  if (operand == 0) return matmul(dy, transpose(b, k, n), {m, n, k, count});
  // For a vector, multiplying from the left spares transposing the matrix.
  if (n == 1) return matmul(dy, a, {1, m, k, count});
  return matmul(transpose(a, m, k), dy, {k, m, n, count});
}

Operand GradientRules::transpose(const Operand& matrices, std::uint32_t rows,
                                 std::uint32_t columns) {
  if (rows == 1 || columns == 1) return matrices;
  const Strides strides{.extents = {rows, columns, attributes_.dims.product().count, 1, 1, 1},
                        .steps = {columns, 1, rows * columns}};
  return emit_uniform(like_primal(Op::take_strided, matrices.width),
                      std::bit_cast<StridesWords>(strides), {matrices});
}

Operand GradientRules::gradient_by_callback(std::size_t operand) {
  const CustomKernel& kernel = *attributes_.custom;
  if (!kernel.has_gradient()) {
    fail("backward", "'{}' has no backward function; detach its inputs", attributes_.name);
  }
  Instruction gradient = like_primal(Op::custom_gradient, primal_.operands[operand].width);
  gradient.attributes = {.dtype = kernel.input_dtype(operand),
                         .differentiated_input = narrow(operand),
                         .custom = &kernel};
  std::vector<Operand> operands(primal_.operands.begin(), primal_.operands.end());
  operands.insert(operands.end(), {primal_.result, primal_.upstream});
  return code_.whole(code_.append(gradient, operands));
}

}  // namespace copse::detail
