#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <copse/dtype.h>

#include "runtime/ir/op.h"

namespace copse::detail {

class CustomKernel;
struct CellProgram;

/// A product: `count` times, an `m` by `k` matrix times a `k` by `n` one.
struct ProductDims {
  std::uint32_t m, k, n, count = 1;
};

/// How the `count` matrices of an operand or the result of a `matmul` lie in memory. Any choice
/// covers that memory exactly, so a gradient can be written in the order of its operand.
struct MatrixOrder {
  /// The distances from an element to its neighbours.
  struct Steps {
    std::uint32_t row, column, matrix;
  };

  constexpr Steps steps(std::uint32_t rows, std::uint32_t columns, std::uint32_t count) const {
    const std::uint32_t length = transposed ? rows : columns;
    const std::uint32_t line = interleaved ? count * length : length;
    return {transposed ? 1 : line, transposed ? line : 1, interleaved ? length : rows * columns};
  }
  /// The order of the same memory, seen as the matrices' transposes.
  constexpr MatrixOrder flipped() const { return {!transposed, interleaved}; }
  constexpr bool operator==(const MatrixOrder&) const = default;

  bool transposed : 1 = false;   ///< Each is stored column by column. A result never is.
  bool interleaved : 1 = false;  ///< They lie side by side, as attention's heads do.
};

struct ProductOrders {
  /// Those of the left operand, the right one and the result.
  constexpr std::array<MatrixOrder::Steps, 3> steps(ProductDims dims) const {
    const auto [m, k, n, count] = dims;
    return {left.steps(m, k, count), right.steps(k, n, count), result.steps(m, n, count)};
  }
  constexpr bool operator==(const ProductOrders&) const = default;

  MatrixOrder left, right, result;
};

/// A row seen as `count` runs of `length` consecutive elements. A reduction makes one element of
/// each run, a softmax normalises each, and `expand` makes each from one element.
struct RunDims {
  std::uint32_t count, length;
  std::uint32_t kept = 0;  ///< How many positions `topk` finds in each run.
};

/// How many of its `length` scores a run of an `Op::attention_softmax` takes, given the op's data.
constexpr std::size_t visible_scores(std::uint32_t queries, std::size_t run, std::size_t length) {
  return queries == 0 ? length : std::min(run % queries + 1, length);
}

/// Indexing along one axis: `[outer, picked, inner]` is taken from `[outer, extent, inner]`, or
/// added to it.
struct AxisDims {
  std::uint32_t outer, extent, inner, picked;
};

/// The extents that an op's kernel needs. It holds whichever of the three kinds suits the op.
class Dims {
 public:
  static constexpr std::size_t kWords = 4;

  constexpr Dims() = default;
  /// From what `words` gave.
  constexpr explicit Dims(const std::uint32_t* words)
      : a_(words[0]), b_(words[1]), c_(words[2]), d_(words[3]) {}
  constexpr Dims(ProductDims dims) : a_(dims.m), b_(dims.k), c_(dims.n), d_(dims.count) {}
  constexpr Dims(RunDims dims) : a_(dims.count), b_(dims.length), c_(dims.kept) {}
  constexpr Dims(AxisDims dims)
      : a_(dims.outer), b_(dims.extent), c_(dims.inner), d_(dims.picked) {}

  constexpr ProductDims product() const { return {a_, b_, c_, d_}; }
  constexpr RunDims runs() const { return {a_, b_, c_}; }
  constexpr AxisDims axis() const { return {a_, b_, c_, d_}; }
  constexpr std::array<std::uint32_t, kWords> words() const { return {a_, b_, c_, d_}; }

 private:
  std::uint32_t a_ = 0, b_ = 0, c_ = 0, d_ = 0;
};

/// Whether a gradient flows back into a value.
enum class Flow : std::uint8_t { if_operands_do, never, always };

/// The settings of an op that are the same for all rows. A signature hands them on to its
/// instructions.
struct Attributes {
  Dims dims;                             ///< Unless each row has its own.
  DType dtype = DType::float32;          ///< Of the result.
  DType operand_dtype = DType::float32;  ///< What the op computes in.
  Flow flow = Flow::if_operands_do;
  ProductOrders orders;                    ///< For `Op::matmul`.
  std::uint32_t differentiated_input = 0;  ///< For `Op::custom_gradient`.
  /// The function that the user called, if running it can fail, or if nothing else records it.
  const char* name = nullptr;
  const CustomKernel* custom = nullptr;
  const CellProgram* cell = nullptr;
};

/// What to call an op in a message.
constexpr const char* name_of(Op op, const Attributes& attributes) {
  return attributes.name != nullptr ? attributes.name : info(op).name;
}

}  // namespace copse::detail
