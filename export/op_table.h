#pragma once

// The public ops that an exported cell can have, by name. Their names and the order of their
// arguments are part of the file format, so ops may be added here but never changed.

#include <span>
#include <string_view>
#include <vector>

#include <copse/graph.h>

#include "ops/recording/transcript.h"

namespace copse::detail {

struct OpContext {
  Graph& graph;
  bool training;  ///< Whether dropout applies.
};

/// Records the op, and returns its results. It throws if there is no such op for such arguments.
std::vector<Expr> invoke_op(const OpContext& context, std::string_view op,
                            std::span<const OpArgument> arguments);

/// Throws if there is none.
DType dtype_named(std::string_view name);

}  // namespace copse::detail
