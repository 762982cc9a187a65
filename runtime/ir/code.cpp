#include "runtime/ir/code.h"

namespace copse::detail {

ValueId Code::append(Instruction instruction, std::span<const Operand> operands) {
  instruction.phase = phase_;
  instruction.first_operand = narrow(operands_.size());
  instruction.operand_count = narrow(operands.size());
  instruction.first_read = narrow(reads_.size());
  for (const Operand& operand : operands) {
    operands_.push_back(operand);
    if (operand.kind == Operand::Kind::view || operand.kind == Operand::Kind::repeat) {
      note_read(operand.first.value, aligned(operand, instruction.rows), instruction.first_read);
    }
    for (const Ref& listed : listed_refs(operand, instruction.rows)) {
      note_read(listed.value, false, instruction.first_read);
    }
  }
  if (instruction.after != kNone) note_read(instruction.after, false, instruction.first_read);
  instruction.read_count = narrow(reads_.size()) - instruction.first_read;

  const Attributes& attributes = instruction.attributes;
  instruction.needs_gradient = attributes.flow == Flow::always;
  if (attributes.flow == Flow::if_operands_do && is_floating(attributes.dtype)) {
    for (const Read& read : std::span(reads_).subspan(instruction.first_read)) {
      instruction.needs_gradient |= instructions_[read.value].needs_gradient;
    }
  }
  last_read_.push_back(0);
  instructions_.push_back(instruction);
  return size() - 1;
}

void Code::note_read(ValueId value, bool is_aligned, std::uint32_t first_read) {
  std::uint32_t& last = last_read_[value];
  if (last >= first_read && last < reads_.size() && reads_[last].value == value) {
    reads_[last].aligned &= is_aligned;
  } else {
    last = narrow(reads_.size());
    reads_.push_back({value, is_aligned});
  }
}

std::uint32_t Code::repeat_words(std::span<const std::uint32_t> data, std::uint32_t rows) {
  const std::uint32_t first = narrow(words.size());
  words.resize(first + data.size() * rows);
  for (auto next = words.begin() + first; next != words.end();) {
    next = std::ranges::copy(data, next).out;
  }
  return first;
}

Operand Code::close_operand(std::uint32_t first, std::uint32_t width) {
  const Ref head = refs[first];
  const std::uint32_t rows = narrow(refs.size()) - first;
  const std::uint32_t step = rows > 1 && refs[first + 1].row == head.row ? 0 : 1;
  for (std::uint32_t r = 1; r < rows; ++r) {
    if (refs[first + r] != Ref{head.value, head.row + r * step, head.column}) {
      return {.kind = Operand::Kind::gather, .width = width, .table = first};
    }
  }
  refs.truncate(first);
  return {step == 1 ? Operand::Kind::view : Operand::Kind::repeat, width, head};
}

Operand Code::take_rows(const Operand& operand, std::span<const std::uint32_t> rows) {
  const std::uint32_t first = narrow(refs.size());
  for (const std::uint32_t row : rows) refs.push_back(ref(operand, row));
  return close_operand(first, operand.width);
}

std::span<const Ref> Code::listed_refs(const Operand& operand, std::uint32_t rows) const {
  switch (operand.kind) {
    case Operand::Kind::view:
    case Operand::Kind::repeat:
      break;
    case Operand::Kind::gather:
      return {refs.data() + operand.table, rows};
    case Operand::Kind::lists:
      return {refs.data() + words[operand.table], refs.data() + words[operand.table + rows]};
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
          refs.size(),          words.size(),     nodes.size()};
}

void Code::truncate(const Mark& mark) {
  instructions_.resize(mark.instructions);
  phase_ = instructions_.empty() ? 0 : instructions_.back().phase;
  last_read_.resize(mark.instructions);
  operands_.resize(mark.operands);
  reads_.resize(mark.reads);
  refs.truncate(mark.refs);
  words.resize(mark.words);
  nodes.resize(mark.nodes);
}

}  // namespace copse::detail
