#pragma once

// Compiles the body of a cell into a program, forward or backward.
//
// The body is built as ordinary code of one row, and differentiated by the ordinary rules. The
// backward program computes again whatever it needs of the cell's inner values, so the forward one
// stores nothing but its outputs.

#include <span>
#include <type_traits>
#include <vector>

#include "runtime/ir/cell_program.h"
#include "runtime/support/id.h"

namespace copse::detail {

using CellId = Id<struct CellTag>;

/// One op of a cell's body. The inputs come first, as `Op::input`. The ops after them are numbered
/// from 0, and a set of those is a word with a bit for each.
struct BodyOp {
  struct Read {
    std::uint32_t value;  ///< A position in the body.
    std::uint32_t column;
  };

  Op op;
  Flow flow{};
  std::uint16_t operand_count = 0;
  std::uint32_t width = 0, operand_width = 0;
  RunDims dims{};
  /// For an input, the first has the column at which it starts in its node.
  std::array<Read, 3> operands{};
};
static_assert(std::has_unique_object_representations_v<BodyOp>, "Bodies are compared as words.");

struct CompiledCell : CellProgram {
  /// What one of the program's operands is.
  struct Source {
    enum class Kind : std::uint8_t { input, output, upstream };

    Kind kind;
    std::uint32_t index;   ///< Among the inputs, or among the parts of the forward program.
    std::uint32_t column;  ///< For an input, where it starts in its node.
  };
  /// One of its results: an output, or going backward the gradient of an input.
  struct Part {
    std::uint32_t index;  ///< Of the op, or of the input.
    std::uint32_t column, width;
    std::uint64_t ancestors = 0;  ///< The ops that an output needs, itself included.
  };

  CellId cell = kNone;
  std::uint64_t outputs = 0;
  Flow flow{};
  std::vector<Source> sources;
  std::vector<Part> parts;
};

/// Its operands are all the inputs, and its parts are the `outputs`, both in order.
CompiledCell compile_forward(std::span<const BodyOp> body, std::uint64_t outputs);
/// The gradients of the `wanted` inputs, given those of some of the forward program's parts. It has
/// no part for an input that those do not depend on.
CompiledCell compile_backward(std::span<const BodyOp> body, const CompiledCell& forward,
                              std::uint64_t upstream, std::uint64_t wanted);

}  // namespace copse::detail
