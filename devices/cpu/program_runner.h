#pragma once

#include "devices/cpu/product_runner.h"

namespace copse::detail::cpu {

/// Runs the steps of `StepKind::program`: all their instructions on a block of rows, and then on
/// the next, so that what passes between them stays in the first-level cache. A program with
/// products does the same in larger strips, and runs the cheap ops between two products in blocks.
class ProgramRunner {
 public:
  ProgramRunner(const Kernels& kernels, const Code& code, const Plan& plan,
                const Addresses& addresses, const ProductRunner& products)
      : kernels_(kernels), code_(code), plan_(plan), addresses_(addresses), products_(products) {}

  /// The scratch that each of a step's tiles takes.
  std::size_t scratch_floats(const Step& step) const;
  void run(const Step& step, Tile tile, ThreadScratch& scratch) const;

 private:
  std::size_t totals_floats(ValueId id) const;
  /// `whole` has all their rows. Its scratch needs no first row.
  void run_cheap_ops(std::span<const Placement> ops, const Block& whole,
                     ThreadScratch& scratch) const;

  // These take a block whose rows are alike in their widths and dims.
  void run_rows(ValueId id, const Block& block, ThreadScratch& scratch) const;
  void run_copies(ValueId id, const Block& block) const;
  void run_indexing(ValueId id, const Block& block) const;
  void run_list(ValueId id, const Block& block, ThreadScratch& scratch) const;
  void run_accumulate(ValueId id, const Block& block) const;
  void run_arithmetic(ValueId id, const Block& block) const;
  /// Calls `visit(row, its result)` for each row.
  template <class Visit>
  void for_rows(ValueId id, const Block& block, const Visit& visit) const;

  const Kernels& kernels_for(DType dtype) const;

  const Kernels& kernels_;
  const Code& code_;
  const Plan& plan_;
  const Addresses addresses_;
  const ProductRunner& products_;
};

}  // namespace copse::detail::cpu
