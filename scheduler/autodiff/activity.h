#pragma once

#include <span>
#include <vector>

#include "runtime/ir/code.h"

namespace copse::detail {

/// Which rows are *active*: those from which a gradient would reach something that learns.
///
/// One instruction may merge `sqrt(parameter)` with `sqrt(constant)`. Only the first row is then
/// differentiated, as it would be without batching.
class Activity {
 public:
  /// For all that the gradient of `loss` may reach. Its cost does not depend on the other code.
  void find(const Code& code, ValueId loss);

  /// Those values, the latest first.
  std::span<const ValueId> reached() const { return reached_; }

  bool is_active(Ref ref) const {
    const std::uint32_t first = first_flag_[ref.value];
    return first == kAllRows || (first != kNoRow && flags_[first + ref.row]);
  }
  /// Likewise for a read of `width` floats, which is active if any row that it spans is.
  bool is_active(const Code& code, Ref ref, std::uint32_t width) const {
    return is_mixed(ref.value) ? spans_active_row(code, ref, width) : is_active(ref);
  }
  /// Whether one row of an operand reads anything that is active.
  bool is_active(const Code& code, const Operand& operand, std::uint32_t row) const {
    bool active = false;
    const std::uint32_t width = code.width(operand.widths(), row);
    code.for_refs(operand, row, [&](Ref ref) { active = active || is_active(code, ref, width); });
    return active;
  }
  /// Likewise for any of its `rows` rows. Not for lists.
  bool has_active_row(const Code& code, const Operand& operand, std::uint32_t rows) const;
  /// Whether some rows of the value are active and others are not.
  bool is_mixed(ValueId id) const { return first_flag_[id] < kAllRows; }

 private:
  static constexpr std::uint32_t kAllRows = UINT32_MAX - 1, kNoRow = UINT32_MAX;

  void find_reached(const Code& code, ValueId loss);
  bool is_plainly_active(const Code& code, ValueId id) const;
  bool spans_active_row(const Code& code, Ref ref, std::uint32_t width) const;
  std::uint32_t flag_rows(const Code& code, ValueId id);

  IdVector<ValueId, std::uint32_t> first_flag_;  // Or one of the two constants.
  std::vector<bool> flags_;
  std::vector<ValueId> reached_;
  std::vector<ValueId> open_;  // A heap of the reached values whose reads are still to be seen.
};

}  // namespace copse::detail
