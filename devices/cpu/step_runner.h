#pragma once

#include <cstddef>
#include <span>

#include "devices/cpu/program_runner.h"

namespace copse::detail::cpu {

/// Turns the steps of one plan into kernel calls.
class StepRunner {
 public:
  StepRunner(const Kernels& kernels, const Code& code, const Plan& plan,
             const IdVector<ValueId, Location>& locations)
      : kernels_(kernels), code_(code), plan_(plan), addresses_(code, locations) {}

  std::size_t tile_count(StepId id, std::size_t threads) const;
  /// The most scratch that one of a step's tiles takes, if it has so many.
  std::size_t scratch_floats(StepId id, std::size_t tiles) const;
  void run(StepId id, Tile tile, ThreadScratch& scratch) const;

 private:
  std::size_t panel_floats(ValueId outer_product) const;
  std::size_t transpose_floats(ValueId matmul) const;

  void run_product(ValueId id, Tile tile, ThreadScratch& scratch) const;
  void run_outer_product(ValueId id, Tile tile, ThreadScratch& scratch) const;
  void add_outer_products(ValueId id, Range rows, Range outputs, float* sums,
                          ThreadScratch& scratch) const;
  void run_matmul(ValueId id, Tile tile, ThreadScratch& scratch) const;
  void run_custom(ValueId id, Tile tile, ThreadScratch& scratch) const;

  std::span<const InputPart> list_parts(std::span<const Operand> operands, Range rows,
                                        ThreadScratch& scratch) const;

  const Kernels& kernels_;
  const Code& code_;
  const Plan& plan_;
  const Addresses addresses_;
  const ProgramRunner programs_{kernels_, code_, plan_, addresses_};
};

}  // namespace copse::detail::cpu
