#pragma once

// Plan memory: gives each value of a plan its storage and its offset.
//
//   step 0:  %1 = linear(W, x)              %1  temporary+0
//   step 1:  %2 = tanh(%1)                  %2  scratch+0       read only within its step
//            %3 = exp(%2)            ==>    %3  temporary+16
//   step 2:  %4 = linear(W, %3)             %4  temporary+0     %1 is dead by now
//   step 3:  %5 = tanh(%4)   wanted         %5  kept+0
//
// Steps may run in parallel, so memory that is used again is a hazard just as a read is: step 2
// must wait for the readers of %1. The pass lists both kinds, for `link_steps` to turn into edges.

#include <vector>

#include "runtime/ir/plan.h"
#include "runtime/support/scratch.h"
#include "scheduler/planning/link.h"
#include "scheduler/planning/prune.h"

namespace copse::detail {

using MemoryScratch = Scratch<struct MemoryArrays>;

/// Keeps the roots, and every value before `keep_before` that is read outside its own step.
void plan_memory(const Code& code, const LiveValues& live, ValueId keep_before, Plan& plan,
                 Hazards& hazards, MemoryScratch& scratch);

}  // namespace copse::detail
