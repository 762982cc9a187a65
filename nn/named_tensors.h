#pragma once

#include <map>
#include <string>
#include <string_view>

#include <copse/tensor.h>

namespace copse::detail {

/// Throws in the name of `where` unless `tensors` has exactly the expected names and shapes. The
/// message lists every difference.
void check_names_and_shapes(const TensorMap& tensors, const std::map<std::string, Shape>& expected,
                            std::string_view where);

}  // namespace copse::detail
