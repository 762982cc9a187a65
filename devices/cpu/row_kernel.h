#pragma once

#include <stdexcept>

#include "devices/cpu/kernels.h"
#include "devices/cpu/portable/moves.h"

namespace copse::detail::cpu {

/// Runs a computation that needs no more than a `RowTask`, as all those in cells do.
[[gnu::always_inline]] inline void run_row_kernel(const Kernels& kernels,
                                                  const Computation& computation,
                                                  const RowTask& task) {
  const KernelKind kind = computation.kind;
  if (kind == KernelKind::map) return kernels.map(computation.element, task);
  if (kind == KernelKind::runs) return kernels.runs(computation.run, task);
  if (kind == KernelKind::copy) return kernels.copy(task);
  if (kind == KernelKind::expand) return kernels.expand(task);
  if (kind == KernelKind::where) return kernels.where(task);
  if (kind == KernelKind::convert) return kernels.convert(task);
  if (kind != KernelKind::fill) throw std::logic_error("faulty IR: an op needs more than its rows");
  for (std::size_t row = 0; row < task.rows; ++row) {
    fill_row(task.data_of(row), {task.out[row], task.width});
  }
}

}  // namespace copse::detail::cpu
