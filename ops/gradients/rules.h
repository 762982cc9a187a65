#pragma once

#include <cstddef>
#include <span>

#include "runtime/ir/code.h"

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
/// A weight is no operand, so its gradient has no rule here: `differentiate` gathers all its uses
/// into one `Op::accumulate_outer`.
class GradientRules {
 public:
  GradientRules(Code& code, const Primal& primal) : code_(code), primal_(primal) {}

  Operand gradient_of(std::size_t operand);

 private:
  /// An instruction with the primal's rows, data, dims and dtype.
  Instruction like_primal(Op op, std::uint32_t width) const;
  Operand emit(Op op, std::uint32_t width, std::initializer_list<Operand> operands);
  /// Emits an instruction whose rows all have the same `data`.
  Operand emit_uniform(Instruction instruction, std::span<const std::uint32_t> data,
                       std::initializer_list<Operand> operands);

  // These emit an elementwise instruction, with as many elements as its operands.
  Operand map(Op op, std::initializer_list<Operand> operands);
  Operand constant(double value);
  Operand compare(Op op, const Operand& a, const Operand& b);
  Operand cast(const Operand& x, DType from, DType to);

  Operand pow_gradient(std::size_t operand);
  Operand extremum_gradient(std::size_t operand);
  Operand reduce_max_gradient();
  Operand run_totals(const Operand& x);
  Operand part_of(const Operand& joined, std::size_t operand) const;
  Operand linear_gradient(std::size_t operand);
  Operand matmul_gradient(std::size_t operand);
  Operand transpose(const Operand& matrices, std::uint32_t rows, std::uint32_t columns);
  Operand gradient_by_callback(std::size_t operand);

  Code& code_;
  const Primal& primal_;
  const Attributes& attributes_ = primal_.instruction.attributes;
  ValueId linear_input_gradient_ = kNone;  // One product serves all the parts of the input.
};

}  // namespace copse::detail
