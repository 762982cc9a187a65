#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/ir/code.h"

namespace copse::detail {

/// The instructions that a plan must run, in topological order. Passes index their arrays by
/// position in it, so their cost does not grow with the code of earlier rounds.
class Selection {
 public:
  /// Selects `roots` and all that they need, stopping at values for which `available` holds.
  template <class Available>
  void select(const Code& code, std::span<const ValueId> roots, const Available& available) {
    for (const ValueId id : values_) position_[id] = kNone;
    values_.clear();
    if (position_.size() < code.size()) position_.resize(code.size(), kNone);

    const auto want = [&](ValueId id) {
      if (position_[id] != kNone || available(id)) return;
      values_.push_back(id);
      position_[id] = 0;
    };
    for (const ValueId root : roots) want(root);
    for (std::uint32_t i = 0; i < size(); ++i) {  // The list grows meanwhile.
      for (const Read& read : code.reads(values_[i])) want(read.value);
    }
    std::ranges::sort(values_);
    for (std::uint32_t i = 0; i < size(); ++i) position_[values_[i]] = i;
  }

  std::uint32_t size() const { return narrow(values_.size()); }
  ValueId operator[](std::uint32_t position) const { return values_[position]; }
  std::span<const ValueId> values() const { return values_; }
  /// `kNone` if it is not selected.
  std::uint32_t position(ValueId id) const { return position_[id]; }

 private:
  std::vector<ValueId> values_;
  std::vector<std::uint32_t> position_;
};

}  // namespace copse::detail
