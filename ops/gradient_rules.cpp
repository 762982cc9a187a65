#include "ops/gradient_rules.h"

#include "runtime/fail.h"

namespace copse::detail {

Operand GradientRules::gradient_of(std::size_t operand) {
  const Instruction& instruction = primal_.instruction;
  const auto x = primal_.operands;
  const Operand& y = primal_.result;
  const Operand& dy = primal_.upstream;
  const std::uint32_t width = x[operand].width;

  switch (instruction.op) {
    case Op::copy:
    case Op::add:
    case Op::sum:
      return dy;
    case Op::cat:
      return part_of(dy, operand);
    case Op::expand:
      return emit(Op::reduce_sum, width, {dy});
    case Op::reduce_sum:
      return emit(Op::expand, width, {dy});
    case Op::subtract:
      return operand == 0 ? dy : emit(Op::negate, width, {dy});
    case Op::multiply:
      return emit(Op::multiply, width, {dy, x[1 - operand]});
    case Op::divide: {
      const Operand quotient = emit(Op::divide, width, {dy, x[1]});
      if (operand == 0) return quotient;
      return emit(Op::negate, width, {emit(Op::multiply, width, {quotient, y})});
    }
    case Op::negate:
      return emit(Op::negate, width, {dy});
    case Op::tanh:
      return emit(Op::tanh_gradient, width, {y, dy});
    case Op::sigmoid:
      return emit(Op::sigmoid_gradient, width, {y, dy});
    case Op::relu:
      return emit(Op::relu_gradient, width, {y, dy});
    case Op::exp:
      return emit(Op::multiply, width, {dy, y});
    case Op::log:
      return emit(Op::divide, width, {dy, x[0]});
    case Op::softmax: {
      const Operand mean = emit(Op::reduce_sum, 1, {emit(Op::multiply, width, {dy, y})});
      const Operand centred = emit(Op::subtract, width, {dy, emit(Op::expand, width, {mean})});
      return emit(Op::multiply, width, {y, centred});
    }
    case Op::cross_entropy:
      return emit(Op::cross_entropy_gradient, width, {x[0], dy});
    case Op::linear:
      return linear_gradient(operand);
    case Op::matmul:
      return matmul_gradient(operand);

    // These have no operands, are gone after merging, or occur only in a backward pass.
    case Op::input:
    case Op::parameter:
    case Op::lookup:
    case Op::slice:
    case Op::full:
    case Op::dropout_mask:
    case Op::call:
    case Op::transpose:
    case Op::tanh_gradient:
    case Op::sigmoid_gradient:
    case Op::relu_gradient:
    case Op::cross_entropy_gradient:
    case Op::linear_transposed:
    case Op::accumulate:
    case Op::accumulate_outer:
      break;
  }
  fail("backward", "{} has no gradient", info(instruction.op).name);
}

Operand GradientRules::emit(Op op, std::uint32_t width, std::initializer_list<Operand> operands) {
  const Instruction& primal = primal_.instruction;
  return code_.emit({.op = op,
                     .rows = primal.rows,
                     .width = width,
                     .first_word = primal.first_word,
                     .origin = primal.origin},
                    operands);
}

Operand GradientRules::part_of(const Operand& joined, std::size_t operand) const {
  std::uint32_t begin = 0;
  for (const Operand& earlier : primal_.operands.first(operand)) begin += earlier.width;
  return joined.columns(begin, primal_.operands[operand].width);
}

Operand GradientRules::linear_gradient(std::size_t operand) {
  const Instruction& primal = primal_.instruction;
  if (primal.has_bias && operand + 1 == primal_.operands.size()) return primal_.upstream;
  if (linear_input_gradient_ == kNone) {
    linear_input_gradient_ = code_.append({.op = Op::linear_transposed,
                                           .rows = primal.rows,
                                           .width = primal.dims.k,
                                           .parameter = primal.parameter,
                                           .dims = {1, primal.dims.n, primal.dims.k},
                                           .origin = primal.origin},
                                          {&primal_.upstream, 1});
  }
  return part_of(code_.whole(linear_input_gradient_), operand);
}

Operand GradientRules::matmul_gradient(std::size_t operand) {
  const auto [m, k, n] = primal_.instruction.dims;
  const Operand& a = primal_.operands[0];
  const Operand& b = primal_.operands[1];
  const Operand& dy = primal_.upstream;
  if (operand == 0) return matmul(dy, transpose(b, k, n), {m, n, k});
  // For a vector, multiplying from the left spares transposing the matrix.
  if (n == 1) return matmul(dy, a, {1, m, k});
  return matmul(transpose(a, m, k), dy, {k, m, n});
}

Operand GradientRules::matmul(const Operand& a, const Operand& b, MatrixDims dims) {
  const Instruction& primal = primal_.instruction;
  return code_.emit({.op = Op::matmul,
                     .rows = primal.rows,
                     .width = dims.m * dims.n,
                     .dims = dims,
                     .origin = primal.origin},
                    {a, b});
}

Operand GradientRules::transpose(const Operand& matrix, std::uint32_t rows, std::uint32_t columns) {
  if (rows == 1 || columns == 1) return matrix;
  const Instruction& primal = primal_.instruction;
  return code_.emit({.op = Op::transpose,
                     .rows = primal.rows,
                     .width = matrix.width,
                     .dims = {.m = rows, .n = columns},
                     .origin = primal.origin},
                    {matrix});
}

}  // namespace copse::detail
