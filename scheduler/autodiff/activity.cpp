#include "scheduler/autodiff/activity.h"

#include <algorithm>

namespace copse::detail {

void Activity::find(const Code& code, ValueId end) {
  first_flag_.assign(end.index(), kNoRow);
  flags_.clear();
  for (const ValueId id : first_flag_.ids()) {
    if (!code[id].needs_gradient) continue;
    first_flag_[id] = is_plainly_active(code, id) ? kAllRows : flag_rows(code, id);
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
