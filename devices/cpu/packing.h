#pragma once

#include <cstddef>

#include "runtime/tensors/parameter_state.h"

namespace copse::detail {

/// A weight laid out for the product kernel: the result's columns in panels of `panel_width`, the
/// last padded with zeros, each panel holding all of its k in turn. It is packed on first use and
/// after a change. Threads may call this at once.
const float* packed_weight(ParameterState& weight, std::size_t panel_width, bool transposed);

/// Copies rows `first` up to `last` of the weight into their places in `packed`.
void pack_rows(const ParameterState& weight, std::size_t first, std::size_t last,
               PackedWeight& packed);

}  // namespace copse::detail
