#pragma once

#include <memory>
#include <vector>

#include "runtime/tape/signature.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail {

using CellOpId = Id<struct CellOpTag>;

/// One op of a cell. Its operands are earlier ops, and its parameter ids are the cell's own.
struct CellOp {
  Op op;
  std::uint32_t width;
  std::uint32_t offset;  ///< Where a slice starts.
  Attributes attributes;
  std::shared_ptr<const CustomKernel> custom;
  ParameterId parameter = kNone, bias = kNone;
  std::vector<CellOpId> operands;
  std::vector<std::uint32_t> data;
};

/// A run of ops that recurs: the body of a `Traced` function, for one combination of input types.
/// It belongs to no tape. A tape holds one `Op::call` node for each time that it is used.
struct Cell {
  /// Only those that an output depends on. The inputs come first, as `Op::input`.
  IdVector<CellOpId, CellOp> ops;
  std::vector<std::uint32_t> used_inputs;  ///< Which of the function's arguments those inputs are.
  CellOpId result;                         ///< The op that holds the outputs end to end.
  std::vector<TensorType> outputs;
  IdVector<ParameterId, std::shared_ptr<ParameterState>> parameters;
};

}  // namespace copse::detail
