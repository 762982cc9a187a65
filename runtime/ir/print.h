#pragma once

// The IR as text. docs/internals/architecture.md explains the notation with an example.

#include <span>
#include <string>

#include "runtime/ir/executable.h"

namespace copse::detail {

/// A line for each instruction from `first` on, with its index lists spelled out.
std::string print_code(const Code& code, const Bindings& bindings, ValueId first);
/// As in `%3 %4 %7`.
std::string print_values(std::span<const ValueId> values);
/// A line for each step, with its kind and its instructions.
std::string print_steps(const Plan& plan);
/// A line for each step, with the storage and the offset of its values.
std::string print_memory(const Plan& plan);
/// A line for each step that has successors.
std::string print_edges(const Plan& plan);

/// A finished plan as `Graph::explain` shows it: a paragraph per step, and a line per instruction.
std::string print_plan(const Executable& executable);

}  // namespace copse::detail
