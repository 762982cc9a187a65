#pragma once

#include <algorithm>
#include <cmath>

#include <copse/tensor.h>

namespace tree_lstm {

inline bool is_finite(const copse::Tensor& tensor) {
  const auto finite = [](auto x) { return std::isfinite(x); };
  if (tensor.dtype() == copse::DType::float32) return std::ranges::all_of(tensor.values(), finite);
  return std::ranges::all_of(tensor.to_vector<double>(), finite);
}

}  // namespace tree_lstm
