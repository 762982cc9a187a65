#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/code.h"

namespace copse::detail {

/// The arithmetic of a product; 0 for any other instruction.
inline std::uint64_t flops(const Instruction& instruction) {
  if (!is_product(instruction.op)) return 0;
  const auto [m, k, n, count] = instruction.attributes.dims;
  return std::uint64_t{2} * instruction.rows * count * m * k * n;
}

/// A rough time for an instruction, in that of one flop of a large product. It decides only how
/// work is shared among threads.
inline std::uint64_t work(const Code& code, ValueId id) {
  constexpr std::uint64_t kRowsToHideWeight = 6;  // Fewer wait for the weight to be read.
  constexpr std::uint64_t kUnpackedSlowdown = 4;
  constexpr std::uint64_t kPerRow = 300;

  const Instruction& instruction = code[id];
  std::uint64_t rows = instruction.rows;
  if (instruction.op == Op::matmul) return kUnpackedSlowdown * flops(instruction);
  if (is_product(instruction.op)) {
    return flops(instruction) / rows * std::max(rows, kRowsToHideWeight);
  }
  std::uint64_t width = instruction.width;
  for (const Operand& operand : code.operands(id)) {
    width = std::max<std::uint64_t>(width, operand.width);
    if (operand.kind == Operand::Kind::lists) {
      rows += code.listed_refs(operand, instruction.rows).size();
    }
  }
  return rows * (kPerRow + width * info(instruction.op).work_per_element);
}

}  // namespace copse::detail
