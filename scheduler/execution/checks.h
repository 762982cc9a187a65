#pragma once

// What can stop a round through the user's doing. Each of these throws `Error`.

#include "devices/device.h"
#include "runtime/ir/row_refused.h"
#include "scheduler/batching/buckets.h"

namespace copse::detail {

/// Checks that the parameter which an instruction uses or stands for is as it was when recorded.
void check_unchanged(const Bindings& bindings, const Instruction& instruction);
/// The same, for everything that a plan runs or reads.
void check_unchanged(const Executable& executable);

/// Checks the values of a plan that has run and has kept them all. Those from `first_gradient` on
/// are its backward pass.
void check_finite(const Tape& tape, const Executable& executable, ValueId first_gradient,
                  DeviceContext& context);

/// Throws the `Error` for a refusal, which names the user's op and the sample.
[[noreturn]] void report_refusal(const RowRefused& refusal, const Tape& tape, const Code& code,
                                 const Buckets& buckets);

}  // namespace copse::detail
