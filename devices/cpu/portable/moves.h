#pragma once

// The ops that mostly move elements, for one row of any dtype. All kernel sets share them.

#include <optional>
#include <span>

#include "runtime/ir/code.h"

namespace copse::detail {

/// `pattern` is the data of an `Op::full`.
void fill_row(const std::uint32_t* pattern, std::span<float> out);
void draw_dropout_mask(const std::uint32_t* data, std::span<float> out);
void expand_row(const Attributes& attributes, const float* x, std::span<float> out);
/// For `Op::take_strided` or `Op::add_strided`, whose data `strides` is.
void stride_row(const Instruction& instruction, const std::uint32_t* strides, const float* x,
                std::span<float> out);
/// For `Op::gather` or `Op::scatter`. If an index is out of range, it returns that instead.
std::optional<Index> index_row(const Instruction& instruction, const float* x,
                               std::span<const Index> indices, std::span<float> out);

}  // namespace copse::detail
