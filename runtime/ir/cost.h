#pragma once

// A rough model of how long things take. Its unit, called work, is the time of one flop within a
// large product. It decides only how steps are shared among threads. The profile's prices build on
// it.

#include <algorithm>
#include <cstdint>

#include "runtime/ir/plan.h"

namespace copse::detail {

/// The least work that repays handing it to another thread: a few microseconds.
constexpr std::uint64_t kLeastTileWork = 500'000;

/// A product with fewer rows than this is no quicker, since it waits for its weight to be read.
constexpr std::uint64_t kRowsToHideWeight = 6;

/// The arithmetic of a product; 0 for any other instruction.
inline std::uint64_t flops(const Code& code, ValueId id) {
  const Instruction& instruction = code[id];
  if (!is_product(instruction.op)) return 0;
  const auto of_row = [&](std::uint32_t row) {
    const auto [m, k, n, count] = code.dims(instruction, row).product();
    return std::uint64_t{2} * count * m * k * n;
  };
  if (!instruction.is_ragged()) return instruction.rows * of_row(0);
  std::uint64_t total = 0;
  for (std::uint32_t row = 0; row < instruction.rows; ++row) total += of_row(row);
  return total;
}

/// What each row of a cheap op costs, whatever its width.
constexpr std::uint64_t kWorkPerRow = 300;

/// For one row.
constexpr std::uint64_t work_of(const CellStep& step) {
  return kWorkPerRow +
         std::uint64_t{std::max(step.width, step.operand_width)} * info(step.op).work_per_element;
}

inline std::uint64_t work(const Code& code, ValueId id) {
  constexpr std::uint64_t kUnpackedSlowdown = 4;

  const Instruction& instruction = code[id];
  std::uint64_t rows = instruction.rows;
  if (const CellProgram* cell = instruction.attributes.cell) return rows * cell->work_per_row;
  if (instruction.op == Op::matmul) return kUnpackedSlowdown * flops(code, id);
  if (is_product(instruction.op)) return flops(code, id) / rows * std::max(rows, kRowsToHideWeight);
  std::uint64_t floats = code.start(instruction.widths(), rows);
  for (const Operand& operand : code.operands(id)) {
    if (operand.kind == Operand::Kind::lists) {
      const std::size_t terms = code.listed_refs(operand, instruction.rows).size();
      floats += floats / rows * terms;
      rows += terms;
    } else if (kernel_kind(instruction.op) != KernelKind::gather) {  // That reads only a part.
      floats = std::max<std::uint64_t>(floats, code.start(operand.widths(), rows));
    }
  }
  return rows * kWorkPerRow + floats * info(instruction.op).work_per_element;
}

}  // namespace copse::detail
