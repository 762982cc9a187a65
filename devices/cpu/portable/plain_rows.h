#pragma once

// The row kernels as plain loops, for every dtype. Reals are computed in double precision. They run
// whatever the SIMD kernels leave out, and are also the reference that those are tested against.

#include "devices/cpu/kernels.h"

namespace copse::detail::cpu {

void plain_expand(const RowTask& task);
void plain_convert(const RowTask& task);
void plain_where(const RowTask& task);
void plain_map(ElementFunction function, const RowTask& task);
void plain_runs(RunFunction function, const RowTask& task);
void plain_list(ElementFunction combine, const ListTask& task);
void plain_matmul(const MatmulTask& task);

/// A matmul of float64, by Eigen.
void float64_matmul(const MatmulTask& task);

}  // namespace copse::detail::cpu
