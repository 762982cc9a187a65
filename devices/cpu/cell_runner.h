#pragma once

#include "devices/cpu/addresses.h"

namespace copse::detail::cpu {

/// Runs the `CellProgram` of an instruction on a block of rows. Its own values take the end of the
/// block's scratch. `pointers` is room to list rows in.
void run_cell(const Kernels& kernels, const Code& code, const Addresses& addresses, ValueId id,
              const Block& block, FlatArray<float*>& pointers);

}  // namespace copse::detail::cpu
