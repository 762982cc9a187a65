#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/ir/plan.h"

namespace copse::detail {

/// A product with fewer rows waits for its weight to be read.
constexpr std::uint64_t kRowsToHideWeight = 6;

/// The arithmetic of a product; 0 for any other instruction.
inline std::uint64_t flops(const Instruction& instruction) {
  if (!is_product(instruction.op)) return 0;
  const auto [m, k, n, count] = instruction.attributes.dims;
  return std::uint64_t{2} * instruction.rows * count * m * k * n;
}

/// A rough time for an instruction, in that of one flop of a large product. It decides only how
/// work is shared among threads, and what the profile estimates.
inline std::uint64_t work(const Code& code, ValueId id) {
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

/// What planning and launching a step costs whatever its rows, in the units of `work`.
inline std::uint64_t overhead(const Step& step) {
  constexpr std::uint64_t kPerStep = 40'000, kPerInstruction = 20'000;
  return kPerStep + kPerInstruction * step.placement_count;
}

/// The part of a step's work and overhead that its rows would not cost within a large step.
inline std::uint64_t waste(const Code& code, const Plan& plan, const Step& step) {
  const bool waits =
      step.rows < kRowsToHideWeight && step.flops > 0 && code[plan.leader(step)].op != Op::matmul;
  return overhead(step) + (waits ? step.work - step.flops : 0);
}

}  // namespace copse::detail
