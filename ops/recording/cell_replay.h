#pragma once

// Records a traced cell op by op. See `Cell`.

#include <span>

#include "runtime/tape/cell.h"
#include "runtime/tape/recorder.h"

namespace copse::detail {

/// Fills in `call.replayed`, for a call's signature that has its cell and its parameters.
void prepare_replay(Recorder& recorder, Signature& call);
void replay(Recorder& recorder, const Signature& call, std::span<const NodeId> inputs,
            std::span<const std::uint32_t> data, std::span<Expr> outputs);

}  // namespace copse::detail
