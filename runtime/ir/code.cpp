#include "runtime/ir/code.h"

#include <algorithm>

#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

/// The value that all of the refs are in, or `kNone`.
ValueId sole_value(std::span<const Ref> refs) {
  const auto is_elsewhere = [&](const Ref& ref) { return ref.value != refs.front().value; };
  return refs.empty() || std::ranges::any_of(refs, is_elsewhere) ? kNone : refs.front().value;
}

}  // namespace

[[gnu::always_inline]] inline void Code::note_reads(const Instruction& instruction,
                                                    std::span<const Operand> operands) {
  const std::size_t first = reads_.size();
  const std::uint64_t first_number = next_read_;
  std::uint64_t* const numbers = last_read_.data();
  bool has_aligned = false;  // Until then, a repeated read changes nothing.
  const auto note = [&](ValueId value, bool is_aligned) {
    std::uint64_t& number = numbers[value.index()];
    if (number < first_number) {
      number = next_read_++;
      reads_.push_back({value, is_aligned});
      if (is_aligned) has_aligned = true;
    } else if (has_aligned && !is_aligned) {
      reads_[first + (number - first_number)].aligned = false;
    }
  };
  for (const Operand& operand : operands) {
    if (operand.kind == Operand::Kind::view || operand.kind == Operand::Kind::repeat) {
      note(operand.first.value, aligned(operand, instruction.rows));
    } else if (operand.listed_value != kNone) {
      note(operand.listed_value, false);
    } else {
      for (const Ref& ref : listed_refs(operand, instruction.rows)) note(ref.value, false);
    }
  }
  if (instruction.after != kNone) note(instruction.after, false);
}

ValueId Code::append(const Instruction& instruction, std::span<const Operand> operands) {
  const std::uint32_t first_operand = narrow(operands_.size()), first_read = narrow(reads_.size());
  for (const Operand& operand : operands) operands_.push_back(operand);
  note_reads(instruction, operands);
  const Attributes& attributes = instruction.attributes;
  bool needs_gradient = attributes.flow == Flow::always;
  if (attributes.flow == Flow::if_operands_do && is_floating(attributes.dtype)) {
    for (const Read* read = reads_.data() + first_read; read != reads_.end() && !needs_gradient;
         ++read) {
      needs_gradient = instructions_[read->value].needs_gradient;
    }
  }
  last_read_.push_back(0);
  Instruction& added = instructions_.push_back(instruction);
  added.phase = phase_;
  added.needs_gradient = needs_gradient;
  added.first_operand = first_operand;
  added.operand_count = narrow(operands.size());
  added.first_read = first_read;
  added.read_count = narrow(reads_.size()) - first_read;
  return instructions_.last_id();
}

std::uint32_t Code::add_data(std::span<const std::uint32_t> words) {
  if (words_.size() + words.size() >= kNone) reject_size();
  words_.insert(words_.end(), words.begin(), words.end());
  return narrow(words_.size() - words.size());
}

void Code::reject_size() {
  fail("graph", "one op has too many rows or elements over all samples; use smaller batches");
}

std::uint32_t Code::add_nodes(std::span<const NodeId> nodes) {
  nodes_.insert(nodes_.end(), nodes.begin(), nodes.end());
  return narrow(nodes_.size() - nodes.size());
}

Operand Code::rows_operand(std::span<const Ref> refs, Widths widths) {
  const std::uint32_t first = narrow(refs.data() - refs_.data());
  const Ref head = refs.front();
  const std::uint32_t stride = refs.size() > 1 && refs[1].row == head.row ? 0 : 1;
  Ref expected = head;
  for (const Ref& ref : refs.subspan(1)) {
    expected.row += stride;
    if (ref != expected) {
      return Operand{
          .kind = Operand::Kind::gather, .table = first, .listed_value = sole_value(refs)}
          .with(widths);
    }
  }
  refs_.truncate(first);
  return {stride == 1 ? Operand::Kind::view : Operand::Kind::repeat, widths.most, head, 0,
          widths.starts};
}

Operand Code::lists_operand(std::span<const Ref> terms, std::span<const std::uint32_t> starts,
                            Widths widths) {
  const std::uint32_t first = narrow(terms.data() - refs_.data());
  const std::uint32_t table = narrow(words_.size());
  words_.resize(table + starts.size() + 1, first + narrow(terms.size()));
  std::ranges::transform(starts, words_.begin() + table,
                         [first](std::uint32_t start) { return first + start; });
  return Operand{.kind = Operand::Kind::lists, .table = table, .listed_value = sole_value(terms)}
      .with(widths);
}

Widths Code::take_rows(Widths widths, std::span<const std::uint32_t> rows) {
  if (widths.starts == kNone) return widths;
  return add_widths(rows.size(), [&](std::uint32_t i) { return width(widths, rows[i]); });
}

Operand Code::take_rows(const Operand& operand, std::span<const std::uint32_t> rows) {
  const Widths widths = take_rows(operand.widths(), rows);
  if (operand.kind != Operand::Kind::lists) {
    return gather(rows.size(), widths, [&](std::uint32_t i) { return ref(operand, rows[i]); });
  }
  const std::uint32_t table = narrow(words_.size());
  for (const std::uint32_t row : rows) {
    words_.push_back(narrow(refs_.size()));
    const std::span<Ref> terms = new_refs(list(operand, row).size());
    std::ranges::copy(list(operand, row), terms.begin());
  }
  words_.push_back(narrow(refs_.size()));
  return Operand{.kind = Operand::Kind::lists, .table = table}.with(widths);
}

Instruction Code::take_rows(Instruction instruction, std::span<const std::uint32_t> rows) {
  const auto take = [&](auto& pool, std::uint32_t first, std::size_t per_row) {
    const std::uint32_t taken = narrow(pool.size());
    for (const std::uint32_t row : rows) {
      for (std::size_t i = 0; i < per_row; ++i) pool.push_back(pool[first + row * per_row + i]);
    }
    return taken;
  };
  instruction.rows = narrow(rows.size());
  instruction.set_widths(take_rows(instruction.widths(), rows));
  if (!instruction.shares_data) {
    instruction.first_word = take(words_, instruction.first_word, instruction.data_words());
  }
  if (instruction.first_dims != kNone) {
    instruction.first_dims = take(words_, instruction.first_dims, Dims::kWords);
  }
  if (std::uint32_t& first_node = instruction.origin.first_node; first_node != kNone) {
    first_node = take(nodes_, first_node, 1);
  }
  return instruction;
}

std::span<const Ref> Code::listed_refs(const Operand& operand, std::uint32_t rows) const {
  switch (operand.kind) {
    case Operand::Kind::view:
    case Operand::Kind::repeat:
      break;
    case Operand::Kind::gather:
      return {refs_.data() + operand.table, rows};
    case Operand::Kind::lists:
      return {refs_.data() + words_[operand.table], refs_.data() + words_[operand.table + rows]};
  }
  return {};
}

bool Code::same_rows(const Operand& a, const Operand& b, std::uint32_t rows) const {
  if (a.width != b.width) return false;
  for (std::uint32_t row = 0; row < rows; ++row) {
    if (ref(a, row) != ref(b, row)) return false;
  }
  return true;
}

Code::Mark Code::mark() const {
  return {instructions_.size(), operands_.size(), reads_.size(),
          refs_.size(),         words_.size(),    nodes_.size()};
}

void Code::truncate(const Mark& mark) {
  instructions_.truncate(mark.instructions);
  phase_ = mark.instructions == 0 ? 0 : instructions_[instructions_.last_id()].phase;
  last_read_.truncate(mark.instructions);
  operands_.truncate(mark.operands);
  reads_.truncate(mark.reads);
  refs_.truncate(mark.refs);
  words_.resize(mark.words);
  nodes_.resize(mark.nodes);
}

}  // namespace copse::detail
