#pragma once

// What can stop an evaluation through the user's doing. Each check throws `Error`.

#include "devices/device.h"
#include "scheduler/batching/buckets.h"

namespace copse::detail {

/// Checks that the parameter which an instruction uses or stands for is as it was when recorded.
void check_unchanged(const Tape& tape, const Instruction& instruction);
/// The same, for everything that a plan runs or reads.
void check_unchanged(const Tape& tape, const Code& code, const Plan& plan);

/// Checks the values of a plan that has run and has kept them all. Those from `first_gradient` on
/// are its backward pass.
void check_finite(const Tape& tape, const Code& code, const Plan& plan, ValueId first_gradient,
                  DeviceContext& context);

/// Throws the `Error` for a refusal, which names the op and the sample.
[[noreturn]] void report(const RowRefused& refusal, const Tape& tape, const Code& code,
                         const Buckets& buckets);

}  // namespace copse::detail
