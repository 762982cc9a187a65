#pragma once

#include <span>

#include <copse/traced.h>

#include "runtime/tape/cell.h"
#include "runtime/tape/recorder.h"

namespace copse::detail {

/// All that recording can tell about an argument of a cell.
struct CellInput {
  TensorType type;
  Batching batching;
  bool host_known;
};

/// Runs `body` on placeholders for the inputs, and returns what it recorded. `recorder` is one
/// for tracing, and is left empty again. The caller keeps it, so that a handle which escapes from
/// the body is merely stale, and does not dangle.
Cell trace_cell(Recorder& recorder, const CellBody& body, std::span<const CellInput> inputs,
                std::size_t output_count);

}  // namespace copse::detail
