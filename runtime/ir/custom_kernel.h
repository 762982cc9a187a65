#pragma once

#include <memory>
#include <span>
#include <vector>

#include <copse/ops/custom.h>

#include "runtime/ir/code.h"

namespace copse::detail {

/// A custom op at some types.
struct CustomCall {
  std::shared_ptr<const CustomOp::Definition> definition;
  std::vector<TensorType> inputs;
  TensorType result;
};

/// What is behind an `OpBatch`: some rows of a `custom` or `custom_gradient` instruction.
struct CustomRows {
  const CustomCall& call;
  ValueId value;
  std::size_t first_row, rows;
  /// An address per row for each operand in turn, and then for `out`.
  std::span<const float* const> addresses;
  const TensorType& out;
};

/// Calls the user's function for some rows of an instruction, on host memory. `addresses` are as
/// in `CustomRows`, and the output is zero.
void run_custom_rows(const Code& code, ValueId id, std::size_t first_row,
                     std::span<const float* const> addresses);

}  // namespace copse::detail
