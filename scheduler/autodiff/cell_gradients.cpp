#include "scheduler/autodiff/cell_gradients.h"

#include <algorithm>
#include <numeric>

#include "runtime/support/bits.h"

namespace copse::detail {
namespace {

const CompiledCell& program_of(const Primal& primal) {
  return static_cast<const CompiledCell&>(*primal.instruction.attributes.cell);
}

/// The ops that some of a program's parts need.
std::uint64_t ops_for(const CompiledCell& forward, std::uint64_t parts) {
  std::uint64_t ops = 0;
  for_bits(parts, [&](std::uint32_t part) { ops |= forward.parts[part].ancestors; });
  return ops;
}

}  // namespace

void CellGradients::pass_to_operands(ValueId id, const Primal& primal) {
  const CompiledCell& forward = program_of(primal);
  parts_of_row_.assign(primal.instruction.rows, 0);
  upstream_.resize(forward.parts.size());
  std::uint64_t in_any = 0;
  for (std::uint32_t i = 0; i < forward.parts.size(); ++i) {
    const Columns columns{forward.parts[i].column, forward.parts[i].width};
    if (!terms_->mark_rows(id, columns, bit(i), parts_of_row_)) continue;
    in_any |= bit(i);
    upstream_[i] = terms_->total(id, primal.instruction.origin, columns);
  }
  const std::uint64_t in_all =
      std::reduce(parts_of_row_.begin(), parts_of_row_.end(), in_any, std::bit_and());
  if (ops_for(forward, in_all) == ops_for(forward, in_any)) {
    return pass_to_active(primal, in_any, upstream_);
  }
  pass_by_groups(primal, forward);
}

void CellGradients::pass_by_groups(const Primal& primal, const CompiledCell& forward) {
  const auto ops_of = [&](std::uint32_t row) { return ops_for(forward, parts_of_row_[row]); };
  rows_.resize(parts_of_row_.size());
  std::iota(rows_.begin(), rows_.end(), 0);
  std::ranges::sort(rows_, {}, [&](std::uint32_t row) { return std::pair(ops_of(row), row); });
  for (auto first = rows_.begin(); first != rows_.end();) {
    const auto last = std::ranges::upper_bound(first, rows_.end(), ops_of(*first), {}, ops_of);
    const std::span<const std::uint32_t> rows(std::exchange(first, last), last);
    std::uint64_t parts = 0;
    for (const std::uint32_t row : rows) parts |= parts_of_row_[row];
    group_upstream_ = upstream_;
    for_bits(parts,
             [&](std::uint32_t i) { group_upstream_[i] = code_->take_rows(upstream_[i], rows); });
    group_operands_.assign(primal.operands.begin(), primal.operands.end());
    Primal group = primal;
    group.keep_rows(*code_, group_operands_, rows);
    pass_to_active(group, parts, group_upstream_);
  }
}

void CellGradients::pass_to_active(const Primal& primal, std::uint64_t parts,
                                   std::span<const Operand> upstream) {
  const CompiledCell& forward = program_of(primal);
  const std::uint32_t rows = primal.instruction.rows;
  std::uint64_t wanted = 0;
  for (std::uint32_t i = 0; i < primal.operands.size(); ++i) {
    if (activity_->has_active_row(*code_, primal.operands[i], rows)) wanted |= bit(i);
  }
  const CompiledCell& backward = library_->backward(forward, parts, wanted);
  if (backward.parts.empty()) return;

  operands_.clear();
  for (const auto [kind, index, column] : backward.sources) {
    using Kind = CompiledCell::Source::Kind;
    if (kind == Kind::output) {
      operands_.push_back(
          primal.result.columns(forward.parts[index].column, forward.parts[index].width));
    } else {
      operands_.push_back(kind == Kind::input ? primal.operands[index] : upstream[index]);
    }
  }
  Instruction instruction = primal.instruction;
  instruction.op = Op::cell_gradient;
  instruction.width = backward.width;
  instruction.attributes.cell = &backward;
  const Operand gradients = code_->whole(code_->append(instruction, operands_));
  for (const CompiledCell::Part& part : backward.parts) {
    terms_->add(primal.operands[part.index], rows, gradients.columns(part.column, part.width));
  }
}

}  // namespace copse::detail
