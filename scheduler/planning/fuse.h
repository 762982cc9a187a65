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
//
// A product by a weight that has many rows can count as cheap. It then passes its result on a strip
// of rows at a time, while that is still in cache. One with few rows stays a step of its own, which
// threads can share by columns.

#include "runtime/ir/plan.h"
#include "runtime/support/scratch.h"
#include "scheduler/planning/prune.h"

namespace copse::detail {

using FuseScratch = Scratch<struct FuseArrays>;

enum class Fusion : std::uint8_t {
  none,  ///< Each instruction is a step.
  cheap_ops,
  with_products,  ///< Also products by a weight that have many rows.
};

/// Makes the plan's steps, and lists the instructions of each.
void fuse(const Code& code, const LiveValues& live, Fusion fusion, Plan& plan,
          FuseScratch& scratch);

}  // namespace copse::detail
