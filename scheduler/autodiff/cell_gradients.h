#pragma once

#include <vector>

#include "ops/gradients/rules.h"
#include "scheduler/autodiff/gradient_terms.h"
#include "scheduler/cells/library.h"

namespace copse::detail {

/// Differentiates an `Op::cell`, nearly always as one `Op::cell_gradient`.
///
/// The loss may depend on different outputs in different rows. An op that leads to none of a row's
/// must not be differentiated there, since an infinity in it would turn its zero gradient into NaN.
/// So rows that need different ops get instructions of their own.
class CellGradients {
 public:
  void reset(Code& code, const Activity& activity, GradientTerms& terms, CellLibrary* library) {
    code_ = &code;
    activity_ = &activity;
    terms_ = &terms;
    library_ = library;
  }

  /// Adds the terms for the operands of the cell `id`. `primal` is its live rows, with no upstream.
  void pass_to_operands(ValueId id, const Primal& primal);

 private:
  void pass_by_groups(const Primal& primal, const CompiledCell& forward);
  /// `parts` are those of the forward program that have a gradient in `upstream`.
  void pass_to_active(const Primal& primal, std::uint64_t parts, std::span<const Operand> upstream);

  Code* code_ = nullptr;
  const Activity* activity_ = nullptr;
  GradientTerms* terms_ = nullptr;
  CellLibrary* library_ = nullptr;

  std::vector<std::uint64_t> parts_of_row_;  // The parts that have a term.
  std::vector<std::uint32_t> rows_;
  std::vector<Operand> upstream_, group_upstream_, group_operands_, operands_;
};

}  // namespace copse::detail
