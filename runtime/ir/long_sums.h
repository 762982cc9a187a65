#pragma once

// One running total in float32 loses its later terms to rounding: a million times 0.1 comes to
// 100,958. So every long sum is made of short chains, or is kept in double precision. In the
// forward pass, how a sum is cut depends only on the sample's own shapes, never on its batch.

#include "runtime/ir/attributes.h"
#include "runtime/ir/strides.h"

namespace copse::detail {

/// The most terms that are added up one by one in float32, outside products.
constexpr std::size_t kLongestChain = 64;

/// Whether an element of a scatter's result may get more terms than a chain should have.
inline bool has_long_sums(DType dtype, const AxisDims& dims) {
  return dtype == DType::float32 && dims.picked > kLongestChain;
}

/// The same for one row of an `Op::add_strided`.
inline bool has_long_sums(DType dtype, const Strides& strides) {
  return dtype == DType::float32 && strides.visits() > kLongestChain;
}

}  // namespace copse::detail
