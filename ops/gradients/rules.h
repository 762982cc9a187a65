#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/ir/code.h"

namespace copse::detail {

/// An instruction being differentiated, cut down to the rows that the loss depends on.
struct Primal {
  /// Cuts all but the upstream gradient down to some rows. `own` must hold a copy of `operands`.
  /// That copy is what is cut down, and `operands` then points to it.
  void keep_rows(Code& code, std::span<Operand> own, std::span<const std::uint32_t> rows) {
    instruction = code.take_rows(instruction, rows);
    result = code.take_rows(result, rows);
    for (Operand& operand : own) operand = code.take_rows(operand, rows);
    operands = own;
  }

  Instruction instruction;
  std::span<const Operand> operands;
  Operand result;
  Operand upstream;  ///< The gradient of `result`.
};

/// Appends what computes the gradient of one operand, as ordinary instructions, and returns it.
/// For a sum, that is the gradient of each of a row's terms. For a maximum it has a row per term.
///
/// A weight is no operand, so its gradient has no rule here: `differentiate` gathers all its uses
/// into one `Op::accumulate_outer`.
class GradientRules {
 public:
  GradientRules(Code& code, const Primal& primal) : code_(code), primal_(primal) {}

  Operand gradient_of(std::size_t operand);

 private:
  /// An instruction with the primal's rows, data, dims and dtype.
  Instruction like_primal(Op op, Widths widths) const;
  Operand emit(Op op, Widths widths, std::initializer_list<Operand> operands);
  /// The widths of as many elements of another dtype.
  Widths converted(Widths widths, DType from, DType to);

  // These emit an elementwise instruction, with as many elements as its operands.
  Operand map(Op op, std::initializer_list<Operand> operands);
  Operand constant(double value);
  Operand times(const Operand& x, double number);
  Operand compare(Op op, const Operand& a, const Operand& b);
  Operand cast(const Operand& x, DType from, DType to);

  Operand pow_gradient(std::size_t operand);
  Operand extremum_gradient(std::size_t operand);
  Operand reduce_max_gradient();
  Operand list_max_gradient();
  Operand layer_norm_gradient_of(std::size_t operand);
  Operand run_totals(const Operand& x);
  Operand part_of(const Operand& joined, std::size_t operand);
  Operand linear_gradient(std::size_t operand);
  Operand matmul_gradient(std::size_t operand);
  Operand gradient_by_callback(std::size_t operand);

  Code& code_;
  const Primal& primal_;
  const Attributes& attributes_ = primal_.instruction.attributes;
  // For `part_of`: how many operands it has passed, and their width in each row or in all alike.
  std::size_t parts_passed_ = 0;
  std::uint32_t column_ = 0;
  std::vector<std::uint32_t> columns_;
  ValueId linear_input_gradient_ = kNone;  // One product serves all the parts of the input.
};

}  // namespace copse::detail
