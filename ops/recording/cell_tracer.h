#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/tape/cell.h"
#include "runtime/tape/recorder.h"

namespace copse::detail {

/// All that recording can tell about an argument of a cell.
struct CellInput {
  TensorType type;
  Batching batching;
  bool host_known;
  bool is_literal = false;  ///< See literals.h.
};

using CellBody = std::function<std::vector<Expr>(std::span<const Expr>)>;

/// Runs `body` on placeholders for the inputs, and returns what it recorded. `recorder` is one
/// for tracing, and is left empty again. The caller keeps it, so that a handle which escapes from
/// the body is merely stale, and does not dangle.
Cell trace_cell(Recorder& recorder, const CellBody& body, std::span<const CellInput> inputs);

}  // namespace copse::detail
