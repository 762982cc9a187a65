#pragma once

#include <memory>
#include <span>
#include <vector>

#include <copse/graph.h>
#include <copse/traced.h>

#include "runtime/ir/op.h"
#include "runtime/tape/recorder.h"

namespace copse::detail {

/// What errors call one.
inline constexpr const char* kTracedCell = "traced cell";

/// One op of a traced cell. Its operands are earlier ops, and its parameters the trace's.
struct TracedOp {
  Op op;
  std::uint32_t width;
  std::uint32_t offset;
  Attributes attributes;
  std::shared_ptr<const CustomCall> custom;
  std::uint32_t parameter = kNone, bias = kNone;
  std::vector<std::uint32_t> operands;
  std::vector<std::uint32_t> data;
};

/// A cell's body for one combination of input types, tied to no tape. Only products repeat.
struct Trace {
  std::vector<TracedOp> ops;  ///< The inputs come first, as `Op::input`.
  std::uint32_t result;       ///< The op that holds the outputs end to end.
  std::vector<TensorType> outputs;
  std::vector<std::shared_ptr<ParameterState>> parameters;
};

/// A tape for `make_trace`. While it lives, a handle that escaped from a body is just stale.
std::shared_ptr<Tape> make_tracing_tape();

/// Runs `body` on stand-ins of the given types, and leaves the tape empty again.
Trace make_trace(Tape& tape, const CellBody& body, std::span<const TensorType> inputs,
                 std::size_t output_count);

/// Whether `tape` is one on which `make_trace` is running a body.
bool is_tracing(const Tape& tape);

}  // namespace copse::detail
