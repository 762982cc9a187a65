#pragma once

// The ops that mostly move elements, for one row of any dtype. All kernel sets share them.

#include <span>

#include <copse/shape.h>

#include "runtime/ir/attributes.h"

namespace copse::detail::cpu {

/// `pattern` is the data of an `Op::full`.
void fill_row(const std::uint32_t* pattern, std::span<float> out);
void draw_dropout_mask(const std::uint32_t* data, std::span<float> out);
void expand_row(const Attributes& attributes, const float* x, std::span<float> out);
/// Reads the elements of `x` that `strides` walks over or, if it `adds`, sums `x` into those of
/// `out`.
void stride_row(bool adds, DType dtype, const std::uint32_t* strides, const float* x,
                std::span<float> out);
/// Gathers from `x` or, if it `adds`, scatters `x`. The indices are valid.
void index_row(bool adds, const Attributes& attributes, std::span<const Index> indices,
               const float* x, std::span<float> out);

}  // namespace copse::detail::cpu
