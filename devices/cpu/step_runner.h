#pragma once

#include <cstddef>

#include "devices/cpu/program_runner.h"

namespace copse::detail::cpu {

/// Turns the steps of one plan into kernel calls.
class StepRunner {
 public:
  StepRunner(const Kernels& kernels, const ProductKernels& products, const Executable& executable,
             const IdVector<ValueId, Location>& locations)
      : kernels_(kernels),
        code_(executable.code),
        plan_(executable.plan),
        addresses_(code_, locations, executable.bindings.stored),
        products_(kernels, products, code_, addresses_) {}

  std::size_t tile_count(StepId id, std::size_t threads) const;
  /// The most scratch that one of a step's tiles takes, if it has so many.
  std::size_t scratch_floats(StepId id, std::size_t tiles) const;
  void run(StepId id, Tile tile, ThreadScratch& scratch) const;

 private:
  void run_custom(ValueId id, Tile tile, ThreadScratch& scratch) const;

  const Kernels& kernels_;
  const Code& code_;
  const Plan& plan_;
  const Addresses addresses_;
  const ProductRunner products_;
  const ProgramRunner programs_{kernels_, code_, plan_, addresses_, products_};
};

}  // namespace copse::detail::cpu
