#pragma once

// The row kernels as plain loops, for every dtype. Reals are computed in double precision. They run
// whatever the SIMD kernels leave out, and are also the reference that those are tested against.

#include "devices/cpu/kernels.h"

namespace copse::detail::cpu {

void plain_convert(const RowTask& task);
void plain_where(const RowTask& task);
void plain_map(ElementFunction function, const RowTask& task);
void plain_runs(RunFunction function, const RowTask& task);
void plain_matmul(const RowTask& task);
/// Combines the terms from left to right. No terms give zero.
void plain_list(ElementFunction combine, DType dtype, std::span<const float* const> terms,
                std::span<float> out);

/// A matmul of float64, by Eigen.
void float64_matmul(const RowTask& task);

}  // namespace copse::detail::cpu
