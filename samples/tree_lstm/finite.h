#pragma once

#include <algorithm>
#include <cmath>

#include <copse/tensor.h>

namespace tree_lstm {

inline bool is_finite(const copse::Tensor& tensor) {
  return std::ranges::all_of(tensor.values(), [](float x) { return std::isfinite(x); });
}

}  // namespace tree_lstm
