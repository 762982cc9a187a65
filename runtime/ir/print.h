#pragma once

#include <string>

#include "runtime/ir/plan.h"

namespace copse::detail {

/// A paragraph per step, with a line per instruction.
std::string describe(const Tape& tape, const Code& code, const Plan& plan);

/// Throws `std::logic_error` if steps that no path orders could race, or if a step reads scratch
/// that is not its own. It takes quadratic time, so only builds with assertions call it.
void verify(const Code& code, const Plan& plan);

}  // namespace copse::detail
