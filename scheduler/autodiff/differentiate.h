#pragma once

#include <span>
#include <vector>

#include "ops/gradients/rules.h"
#include "runtime/ir/code.h"
#include "scheduler/autodiff/gradient_shares.h"
#include "scheduler/autodiff/use_capture.h"

namespace copse::detail {

/// Reverse-mode differentiation of merged code, into more code.
class Differentiator {
 public:
  explicit Differentiator(Code& code) : code_(code), shares_(code) {}

  /// Appends the backward pass of the one element at `loss`. Returns the instructions that add to
  /// the parameters' gradients. `capture` may be null.
  std::span<const ValueId> run(Ref loss, DType dtype, UseCapture* capture);
  /// Those whose rows are the gradients of `Op::watch` nodes, and have their data. Like the result
  /// of `run`, it is valid until the next one.
  std::span<const ValueId> watched() const { return watched_; }

 private:
  /// A product by a weight. Its first operand runs along the weight's rows, and the others joined
  /// run along its columns.
  struct WeightUse {
    ParameterId weight;
    std::uint32_t bucket;
    Dims dims;
    std::uint32_t rows;
    std::uint32_t first_operand, operand_count;
  };

  Ref emit_seed(Ref loss, DType dtype);
  void differentiate(ValueId id, UseCapture* capture);
  void drop_dead_rows(Primal& primal, std::span<const std::uint32_t> rows);
  void pass_to_operands(const Primal& primal, std::span<const std::uint32_t> rows);
  bool needs_gradient(const Operand& operand, std::uint32_t rows) const;

  void note_weight_use(const Primal& primal);
  void emit_weight_gradient(std::span<const WeightUse> uses);
  Operand stack_columns(std::span<const WeightUse> uses, std::uint32_t begin, std::uint32_t end);
  void emit_accumulation(Instruction instruction, std::span<const Operand> operands);

  Code& code_;
  GradientShares shares_;
  std::vector<Operand> operands_;
  std::vector<WeightUse> weight_uses_;
  std::vector<Operand> use_operands_;
  std::vector<std::uint32_t> cuts_;
  std::vector<ValueId> accumulations_, watched_;
  std::vector<ValueId> last_accumulation_;  // Per parameter.
};

}  // namespace copse::detail
