#pragma once

// Fuse: groups instructions into steps.
//
//   %1 = linear(W, x)                        step 0, linear:   %1 %2
//   %2 = linear(V, x)                        step 1, program:  %3 %4
//   %3 = sigmoid(%1)                 ==>     step 2, program:  %5
//   %4 = mul(%3, %2)
//   %5 = tanh(gather{%4[1] %4[0]})
//
// A read can stay inside a step if it is row-aligned, within a phase, and neither end is heavy.
// Every other read must cross from one *stage* to a later one. Each instruction starts at the
// latest stage that this allows, and those that fusable reads connect within a stage form a group;
// so groups cannot form a cycle. Then each group that can moves up to join the group that it reads
// from, and products of the same input join each other.

#include "runtime/ir/plan.h"
#include "runtime/support/scratch.h"
#include "scheduler/planning/prune.h"

namespace copse::detail {

using FuseScratch = Scratch<struct FuseArrays>;

/// Makes the plan's steps, and lists the instructions of each. Without `fusion`, each instruction
/// is a step.
void fuse(const Code& code, const LiveValues& live, bool fusion, Plan& plan, FuseScratch& scratch);

}  // namespace copse::detail
