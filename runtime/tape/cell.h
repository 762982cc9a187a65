#pragma once

#include <memory>
#include <vector>

#include "runtime/tape/signature.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail {

using CellOpId = Id<struct CellOpTag>;

/// One op of a cell. Its operands are earlier ops.
struct CellOp {
  /// Its parameter ids are the cell's own. Of its type, only the dtype and the batching count.
  Signature signature;
  Shape shape;
  const char* composite;  ///< The op that it is a part of, or null.
  std::vector<CellOpId> operands;
  std::vector<std::uint32_t> data;

  std::uint32_t width() const {
    return narrow(shape.size()) * floats_per_element(dtype_of(signature.type));
  }
};

/// A run of ops that recurs: the body of a `Traced` function, for one combination of input types.
/// It belongs to no tape.
///
/// If all its values are fixed, a tape holds one `Op::call` node for each time that it is used. If
/// not, it is *replayed*: each use appends all its ops, which then merge with those of other
/// shapes.
struct Cell {
  bool is_replayed() const { return result == kNone; }

  /// Only those that an output depends on. The inputs come first, as `Op::input`.
  IdVector<CellOpId, CellOp> ops;
  std::vector<std::uint32_t> used_inputs;  ///< Which of the function's arguments those inputs are.
  std::vector<CellOpId> outputs;
  CellOpId result = kNone;  ///< For a call: the op that holds the outputs end to end.
  IdVector<ParameterId, std::shared_ptr<ParameterState>> parameters;
};

}  // namespace copse::detail
