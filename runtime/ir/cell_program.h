#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/ir/attributes.h"

namespace copse::detail {

/// Where each row of a cell finds one of its values.
struct CellPlace {
  enum class In : std::uint8_t { operand, result, scratch };

  bool operator==(const CellPlace&) const = default;

  In in = In::scratch;
  /// Which operand of the instruction. For scratch, the value's offset within one row's share.
  std::uint32_t index = 0;
  std::uint32_t column = 0;
  std::uint32_t stride = 0;  ///< For scratch: the width of the whole value.
};

/// One op of a cell. It has no wide dtype, and needs no indices, strides or lists.
struct CellStep {
  Op op;
  DType dtype, operand_dtype;
  std::uint8_t operand_count;
  /// Whether its data is among the program's constants, rather than in each row's data.
  bool has_constants;
  std::uint32_t first_word;
  std::uint32_t width, operand_width;
  RunDims dims;
  std::uint32_t out;  ///< Among the program's places, like `in`.
  std::array<std::uint32_t, 3> in;
  /// Whether it goes element by element, on values whose rows lie end to end.
  bool is_dense = false;
};

/// What an `Op::cell` or an `Op::cell_gradient` does to each of its rows. It is compiled once, and
/// serves for any number of them. Its results lie side by side in the instruction's value.
struct CellProgram {
  std::vector<CellStep> steps;
  std::vector<CellPlace> places;  ///< Each once, so that a device finds its rows once.
  std::vector<std::uint32_t> constants;
  std::vector<std::uint32_t> operand_widths;
  std::uint32_t width = 0;
  std::uint32_t data_words = 0;  ///< Of each row.
  /// It has the last floats of each row's share of its step's scratch.
  std::uint32_t scratch_width = 0;
  std::uint64_t work_per_row = 0;  ///< See cost.h.
  /// Whether all its values have one width, and element i of each needs only element i of others.
  bool is_elementwise = true;
};

}  // namespace copse::detail
