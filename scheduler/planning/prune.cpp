#include "scheduler/planning/prune.h"

#include <algorithm>

#include "runtime/ir/verify.h"

namespace copse::detail {

void prune(const Code& code, const IdVector<ValueId, ValueState>& states,
           std::span<const ValueId> wanted, LiveValues& live) {
  auto& [values, positions, roots] = live;
  for (const ValueId id : values) positions[id] = kNone;
  values.clear();
  roots.clear();
  if (positions.size() < code.size()) positions.resize(code.size(), kNone);

  const ValueId first_new = states.end_id();
  const auto want = [&](ValueId id) {
    if (live.positions[id] != kNone || is_view(code[id].op)) return;
    if (id < first_new) {
      if (states[id] == ValueState::stored) return;
      // What is needed a second time is kept, or a loop that reads as it goes would be quadratic.
      if (states[id] == ValueState::computed) live.roots.push_back(id);
    }
    live.values.push_back(id);
    live.positions[id] = 0;
  };
  for (const ValueId id : wanted) {
    want(id);
    if (positions[id] != kNone) roots.push_back(id);
  }
  for (std::uint32_t i = 0; i < live.size(); ++i) {  // The list grows meanwhile.
    for (const Read& read : code.reads(values[i])) want(read.value);
  }
  std::ranges::sort(values);
  for (std::uint32_t i = 0; i < live.size(); ++i) positions[values[i]] = i;
}

void verify_live(const Code& code, const IdVector<ValueId, ValueState>& states,
                 std::span<const ValueId> wanted, const LiveValues& live) {
  const auto verify_needed = [&](ValueId id) {
    const bool at_hand =
        is_view(code[id].op) || (id < states.end_id() && states[id] == ValueState::stored);
    verify_that(at_hand || live.positions[id] != kNone, id, "is needed, but is not live");
  };
  std::ranges::for_each(wanted, verify_needed);
  for (const ValueId id : live.values) {
    for (const Read& read : code.reads(id)) verify_needed(read.value);
  }
}

}  // namespace copse::detail
