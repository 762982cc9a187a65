#pragma once

// Link: gives a plan its edges, which are all that the execution loop goes by.
//
//   hazards:  0 before 2,  0 before 2,  1 before 2            step 0 -> 2
//   phases:   steps 0 1 2,  then step 3                ==>    step 1 -> 2
//                                                             step 2 -> 3
//
// It also estimates the plan's work and its critical path, which say whether threads are worth
// waking.

#include <vector>

#include "runtime/ir/plan.h"
#include "runtime/support/scratch.h"

namespace copse::detail {

/// Step `to` may not start until step `from` has finished.
struct Edge {
  StepId from, to;
};

/// The orderings that a plan's use of memory demands. They are sorted by `to`, and may repeat.
using Hazards = std::vector<Edge>;

using LinkScratch = Scratch<struct LinkArrays>;

void link_steps(const Code& code, const Hazards& hazards, Plan& plan, LinkScratch& scratch);

}  // namespace copse::detail
