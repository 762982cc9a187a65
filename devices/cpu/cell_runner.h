#pragma once

#include "devices/cpu/addresses.h"

namespace copse::detail::cpu {

/// Runs the `CellProgram` of an instruction on a block of rows. `scratch` has room for its own
/// values, for as many rows as the block's scratch.
void run_cell(const Kernels& kernels, const Code& code, const Addresses& addresses, ValueId id,
              const Block& block, float* scratch);

}  // namespace copse::detail::cpu
