#include "scheduler/autodiff/activity.h"

#include <algorithm>
#include <ranges>

namespace copse::detail {

void Activity::find(const Code& code, ValueId loss) {
  for (const auto* marked : {&reached_, &open_}) {
    for (const ValueId id : *marked) first_flag_[id] = kNoRow;
  }
  if (first_flag_.size() < code.size()) first_flag_.resize(code.size(), kNoRow);
  flags_.clear();
  find_reached(code, loss);
  for (const ValueId id : std::views::reverse(reached_)) {
    if (!is_plainly_active(code, id)) first_flag_[id] = flag_rows(code, id);
  }
}

// It marks all their rows as active.
void Activity::find_reached(const Code& code, ValueId loss) {
  reached_.clear();
  open_.clear();
  const auto reach = [&](ValueId id) {
    if (first_flag_[id] != kNoRow || !code[id].needs_gradient) return;
    open_.push_back(id);
    std::ranges::push_heap(open_);
    first_flag_[id] = kAllRows;
  };
  reach(loss);
  while (!open_.empty()) {
    reached_.push_back(open_.front());
    std::ranges::pop_heap(open_);
    open_.pop_back();
    for (const Read& read : code.reads(reached_.back())) reach(read.value);
  }
}

// Whether all rows are active, as far as can be seen without going through them.
bool Activity::is_plainly_active(const Code& code, ValueId id) const {
  if (code[id].attributes.flow == Flow::always) return true;
  const auto wholly_active = [&](ValueId value) {
    return value != kNone && first_flag_[value] == kAllRows;
  };
  const auto source = [](const Operand& operand) { return operand.first.value; };
  if (info(code[id].op).form == Form::list && code.has_empty_list(id)) return false;
  return std::ranges::all_of(code.reads(id), wholly_active, &Read::value) ||
         std::ranges::any_of(code.operands(id), wholly_active, source);
}

bool Activity::has_active_row(const Code& code, const Operand& operand, std::uint32_t rows) const {
  if (operand.kind != Operand::Kind::gather && !is_mixed(operand.first.value)) {
    return is_active(operand.first);
  }
  for (std::uint32_t row = 0; row < rows; ++row) {
    if (is_active(code, operand, row)) return true;
  }
  return false;
}

bool Activity::spans_active_row(const Code& code, Ref ref, std::uint32_t width) const {
  if (width == 0) return is_active(ref);
  const std::uint32_t last = code.advance(ref, width - 1).row;
  for (ref = code.advance(ref, 0); ref.row <= last; ++ref.row) {
    if (is_active(ref)) return true;
  }
  return false;
}

std::uint32_t Activity::flag_rows(const Code& code, ValueId id) {
  const std::uint32_t first = narrow(flags_.size());
  bool all = true;
  for (std::uint32_t row = 0; row < code[id].rows; ++row) {
    const bool active = std::ranges::any_of(
        code.operands(id), [&](const Operand& operand) { return is_active(code, operand, row); });
    flags_.push_back(active);
    all = all && active;
  }
  if (!all) return first;
  flags_.resize(first);
  return kAllRows;
}

}  // namespace copse::detail
