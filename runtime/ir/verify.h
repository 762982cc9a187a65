#pragma once

// Checks of what the passes make. A failure is a bug in Copse, not in the user's model, so each
// throws `std::logic_error`, naming the value at fault. Builds with assertions run them.

#include "runtime/ir/plan.h"

namespace copse::detail {

/// Throws, saying that `value` has that `fault`, unless the condition holds.
void verify_that(bool condition, ValueId value, const char* fault);

/// Checks that each instruction from `first` on is what the op table says, and reads only memory
/// that earlier ones yield.
void verify_code(const Code& code, ValueId first);

/// Checks that each step's instructions can run together, and that none reads a later one.
void verify_steps(const Code& code, const Plan& plan);

/// Checks that each value lies within the plan's memory, that no step reads another's scratch, and
/// that no value is overwritten while it is needed if the steps run in order.
void verify_memory(const Code& code, const Plan& plan);

/// Checks that steps which no path orders cannot race. Unlike the others, it takes more than linear
/// time.
void verify_edges(const Code& code, const Plan& plan);

}  // namespace copse::detail
