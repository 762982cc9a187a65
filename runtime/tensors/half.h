#pragma once

// Elements of float16 and bfloat16 on their way between a tensor's two bytes and a graph's four.

#include <cstdint>

#include <copse/tensor.h>

#include "runtime/tensors/elements.h"

namespace copse::detail {

std::uint16_t half_bits(float x, DType dtype);
float half_value(std::uint16_t bits, DType dtype);

/// The tensor whose elements `read(bytes)` copies out of a graph.
template <class Read>
Tensor tensor_from_graph(const TensorType& type, const Read& read) {
  Tensor held = Tensor::zeros({type.shape, is_half(type.dtype) ? DType::float32 : type.dtype});
  read(held.bytes());
  if (is_half(type.dtype)) return held.to(type.dtype);
  return held;
}

}  // namespace copse::detail
