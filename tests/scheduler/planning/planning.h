#pragma once

#include "runtime/ir/verify.h"
#include "scheduler/planning/fuse.h"
#include "scheduler/planning/plan_memory.h"
#include "tests/support/hand_built.h"

namespace copse::detail {

/// Hand-built code, and what the passes over instructions make of it.
struct Planning : HandCode {
  /// Prunes the code to what one value needs.
  std::string want(const Operand& x) {
    const std::array wanted{x.first.value};
    prune(code, states, wanted, live);
    verify_live(code, states, wanted, live);
    return print_values(live.values);
  }

  IdVector<ValueId, ValueState> states;
  LiveValues live;
  Plan plan;
};

}  // namespace copse::detail
