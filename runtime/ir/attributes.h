#pragma once

#include <array>
#include <cstdint>

#include <copse/dtype.h>

#include "runtime/ir/op.h"

namespace copse::detail {

class CustomKernel;

/// A product: `count` times, an `m` by `k` matrix times a `k` by `n` one.
struct ProductDims {
  std::uint32_t m, k, n, count = 1;
};

/// A row seen as `count` runs of `length` consecutive elements. A reduction makes one element of
/// each run, a softmax normalises each, and `expand` makes each from one element.
struct RunDims {
  std::uint32_t count, length;
};

/// Indexing along one axis: `[outer, picked, inner]` is taken from `[outer, extent, inner]`, or
/// added to it.
struct AxisDims {
  std::uint32_t outer, extent, inner, picked;
};

/// The extents that an op's kernel needs. It holds whichever of the three kinds suits the op.
class Dims {
 public:
  constexpr Dims() = default;
  constexpr Dims(ProductDims dims) : a_(dims.m), b_(dims.k), c_(dims.n), d_(dims.count) {}
  constexpr Dims(RunDims dims) : a_(dims.count), b_(dims.length) {}
  constexpr Dims(AxisDims dims)
      : a_(dims.outer), b_(dims.extent), c_(dims.inner), d_(dims.picked) {}

  constexpr ProductDims product() const { return {a_, b_, c_, d_}; }
  constexpr RunDims runs() const { return {a_, b_}; }
  constexpr AxisDims axis() const { return {a_, b_, c_, d_}; }
  /// For keying a signature.
  constexpr std::array<std::uint32_t, 4> words() const { return {a_, b_, c_, d_}; }

 private:
  std::uint32_t a_ = 0, b_ = 0, c_ = 0, d_ = 0;
};

/// Whether a gradient flows back into a value.
enum class Flow : std::uint8_t { if_operands_do, never, always };

/// The settings of an op that are the same for all rows. A signature hands them on to its
/// instructions.
struct Attributes {
  Dims dims;
  DType dtype = DType::float32;          ///< Of the result.
  DType operand_dtype = DType::float32;  ///< What the op computes in.
  Flow flow = Flow::if_operands_do;
  std::uint32_t differentiated_input = 0;  ///< For `Op::custom_gradient`.
  const char* name = nullptr;  ///< The function that the user called, if running it can fail.
  const CustomKernel* custom = nullptr;
};

/// What to call an op in a message.
constexpr const char* name_of(Op op, const Attributes& attributes) {
  return attributes.name != nullptr ? attributes.name : info(op).name;
}

}  // namespace copse::detail
