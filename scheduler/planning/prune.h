#pragma once

// Prune: finds the instructions that a plan must run.
//
//   %1 = tanh(x)       stored by an earlier round
//   %2 = cat(%1, %1)   the product reads its parts         wanted: %3    ==>    live: %3
//   %3 = linear(W, %1, %1)
//
// Select has done the same for nodes, but merging and differentiating leave instructions that
// nothing reads. Pruning also brings back those of earlier rounds whose values were not kept.

#include <span>
#include <vector>

#include "runtime/ir/code.h"

namespace copse::detail {

/// How far an instruction has got.
enum class ValueState : std::uint8_t {
  merged,    ///< It has never run.
  computed,  ///< It has run, but its value was not kept.
  stored,    ///< Its value is kept.
};

/// The instructions of a plan, in topological order. Later passes index their arrays by position in
/// this list, so their cost does not grow with the code of earlier rounds.
struct LiveValues {
  std::uint32_t size() const { return narrow(values.size()); }

  std::vector<ValueId> values;
  IdVector<ValueId, std::uint32_t> positions;  ///< In `values`, or `kNone`.
  std::vector<ValueId> roots;                  ///< The live values that must be kept.
};

/// Finds `wanted` and all that they need, stopping at views and at stored values. `states` covers
/// the instructions of earlier rounds.
void prune(const Code& code, const IdVector<ValueId, ValueState>& states,
           std::span<const ValueId> wanted, LiveValues& live);

/// Throws `std::logic_error` unless each value that is wanted, or read by a live one, is either
/// live or at hand.
void verify_live(const Code& code, const IdVector<ValueId, ValueState>& states,
                 std::span<const ValueId> wanted, const LiveValues& live);

}  // namespace copse::detail
