#pragma once

// The ops that mostly move elements, for one row of any dtype. All kernel sets share them.

#include <span>

#include <copse/shape.h>

#include "runtime/ir/attributes.h"

namespace copse::detail::cpu {

/// `pattern` is the data of an `Op::full`.
void fill_row(const std::uint32_t* pattern, std::span<float> out);
/// Reads the elements of `x` that `strides` walks over or, if it `adds`, sums `x` into those of
/// `out`.
void stride_row(bool adds, DType dtype, const std::uint32_t* strides, const float* x,
                std::span<float> out);
/// Gathers from `x` or, if it `adds`, scatters `x`. The indices are valid.
void index_row(bool adds, DType dtype, const AxisDims& dims, std::span<const Index> indices,
               const float* x, std::span<float> out);
/// Writes each column of a matrix as a row. A stride is the distance between two rows.
void transpose_matrix(const float* from, std::size_t from_stride, std::size_t rows,
                      std::size_t columns, float* to, std::size_t to_stride);

}  // namespace copse::detail::cpu
