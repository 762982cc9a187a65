#pragma once

// Differentiate: appends the backward pass of merged code, as more code.
//
//   %1 = linear(W, x)       2 rows           %4 = full(1)
//   %2 = tanh(%1)           2 rows    ==>    %5 = tanh_gradient(%2, %4 for each row)
//   %3 = sum(%2[0] %2[1])   the loss         %6 = accumulate_outer(W, %5, x)
//
// It comes after merging, so its cost follows the instructions and not the nodes, and the backward
// pass is fused and planned like any other code. All uses of a weight become one outer product. The
// gradient of a table touches only the rows that were looked up.

#include <functional>
#include <vector>

#include "runtime/ir/code.h"
#include "runtime/support/scratch.h"

namespace copse::detail {

class CellLibrary;
class UseCapture;

/// The instructions that a backward pass is run for.
struct BackwardPass {
  std::vector<ValueId> accumulations;  ///< They add to the parameters' gradients.
  /// Their rows are the gradients of `Op::watch` nodes, and have those nodes' data.
  std::vector<ValueId> watched;
};

using DifferentiateScratch = Scratch<struct DifferentiateArrays>;

/// Copies out computed indices, which an earlier round has kept.
using ReadIndices = std::function<void(Ref from, std::span<Index> indices)>;

struct DifferentiateOptions {
  /// Whether each row of the pass will be checked, so that it must compute none needlessly.
  bool checked = false;
  UseCapture* capture = nullptr;
  ReadIndices read_indices;  ///< Needed only for an `Op::lookup_computed`.
  ValueId first_unrun{0};  ///< Of the instructions that may refuse a row, all before this have run.
  CellLibrary* library = nullptr;  ///< Needed only for an `Op::cell`.
  /// False if other passes will add to the gradients before they are used.
  bool completes_gradients = true;
};

/// Appends the backward pass of the one element at `loss`.
void differentiate(Code& code, Ref loss, DType dtype, const DifferentiateOptions& options,
                   BackwardPass& backward, DifferentiateScratch& scratch);

}  // namespace copse::detail
