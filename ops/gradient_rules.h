#pragma once

#include <cstddef>
#include <span>

#include "ops/code.h"

namespace copse::detail {

/// An instruction being differentiated, cut down to the rows that the loss depends on.
struct Primal {
  Instruction instruction;
  std::span<const Operand> operands;
  Operand result;
  Operand upstream;  ///< The gradient of `result`.
};

/// Appends what computes the gradient of one operand, as ordinary instructions, and returns it.
/// For a lists operand, that is the gradient of each of a row's terms.
///
/// A weight's gradient is not an operand's: see `Op::accumulate_outer`.
class GradientRules {
 public:
  GradientRules(Code& code, const Primal& primal) : code_(code), primal_(primal) {}

  Operand gradient_of(std::size_t operand);

 private:
  Operand emit(Op op, std::uint32_t width, std::initializer_list<Operand> operands);
  Operand part_of(const Operand& joined, std::size_t operand) const;
  Operand linear_gradient(std::size_t operand);
  Operand matmul_gradient(std::size_t operand);
  Operand matmul(const Operand& a, const Operand& b, MatrixDims dims);
  Operand transpose(const Operand& matrix, std::uint32_t rows, std::uint32_t columns);

  Code& code_;
  const Primal& primal_;
  ValueId linear_input_gradient_ = kNone;  // One product serves all the parts of the input.
};

}  // namespace copse::detail
