#pragma once

// What the host tells the kernels. It is all plain data, with the same layout on both sides.

#include <array>
#include <cstddef>
#include <cstdint>

#include "devices/update.h"
#include "runtime/ir/attributes.h"
#include "runtime/ir/ids.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cuda {

/// The address of a byte in the GPU's memory. It is a number, so the host cannot dereference it.
using Address = std::uint64_t;

constexpr Address advance(Address address, std::size_t floats) {
  return address + floats * sizeof(float);
}

/// How many threads run in lockstep.
constexpr std::uint32_t kWarp = 32;

/// The kernels of kernels.cu.
enum class Kernel : std::uint8_t {
  lean_program,
  full_program,
  partial_norms,
  total_norms,
  update,
  round_weight,
  copy_pieces
};
inline constexpr std::array kKernelNames{"lean_program", "full_program", "partial_norms",
                                         "total_norms",  "update",       "round_weight",
                                         "copy_pieces"};

/// A one-dimensional grid, which is never empty. Each kernel takes the address of its description.
struct Launch {
  static constexpr std::uint32_t kMostThreads = 256;
  /// The shared memory that CUDA gives any kernel without being asked for more.
  static constexpr std::size_t kMostSharedBytes = 48 << 10;

  Kernel kernel;
  std::uint32_t blocks;
  std::uint32_t threads;  ///< A power of two.
  std::uint32_t shared_bytes;
  Address description;
};

/// Where each row of a task's operand or result is.
struct alignas(16) Rows {
  enum class Kind : std::uint32_t {
    strided,  ///< Row r is `r * stride` floats after `base`.
    listed,   ///< Row r is at the r-th address in the array at `base`.
    scratch,  ///< Each is `base` floats into its row's scratch.
  };

  Address base = 0;
  std::uint32_t stride = 0;
  Kind kind = Kind::strided;

  /// The same rows from a column on. Not for listed ones.
  Rows from(std::size_t column) const {
    return {kind == Kind::scratch ? base + column : advance(base, column), stride, kind};
  }
};

/// The size of one row's work in a task.
struct RowSize {
  Dims dims;
  std::uint32_t items = 0;
  std::uint32_t column = 0;     ///< For a copy: where in the result it goes.
  bool shared_indices = false;  ///< See `IndexingView::shares_indices`.
};

/// Consecutive maps, copies and short sums in float32, in which each item needs only the same item
/// of those before. A thread takes a few items through all of them, with no barrier between. Its
/// items are a warp apart, so that a warp reads whole lines of memory.
struct Chain {
  static constexpr std::uint32_t kItemsPerThread = 4, kItemsPerWarp = kItemsPerThread * kWarp;
};

/// A copy of part of a row into the packed input of a later product.
struct alignas(16) Delivery {
  Address to;  ///< From the start of the room for such inputs.
  std::uint32_t column, width;
};

/// One op of a program. A row's work comes in `items` that are independent: elements, or runs of
/// them. If an item is a reduction, several threads may share it, and are called its *lanes*. So
/// the bits of a thread's number within its block are cut into a row, an item and a lane.
struct alignas(16) Task {
  Computation computation;
  DType dtype = DType::float32, operand_dtype = DType::float32;
  std::uint8_t item_bits = 0, lane_bits = 0;
  bool lanes_adjacent = false;  ///< Whether it is lanes, not items, that read neighbouring floats.
  /// For a copy. Its data then has where each row's part of a list of `Delivery` starts. `in[1]` is
  /// that list, and `out` the room.
  bool delivers = false;
  bool rounds = false;            ///< For a copy: whether it writes bfloat16, in two bytes each.
  bool has_short_lists = false;   ///< For a sum: whether float32 is precise enough for its totals.
  std::uint8_t chain_length = 0;  ///< If it is in a `Chain`: the tasks from it to the chain's end.
  ProductOrders orders;
  std::uint8_t data_step = 0;  ///< The words from one row's data to the next row's.
  std::uint8_t operand_count = 0;
  ValueId value = kNone;  ///< The instruction, for an `IndexError`.
  RowSize size;           ///< Of each row or, if they are ragged, the most that any has.
  Address row_sizes = 0;  ///< For ragged rows: a `RowSize` for each.
  /// The rows' data. For a list: where each row's terms start among `in[0]`, and where the last
  /// end.
  Address data = 0;
  Rows out;
  std::array<Rows, 3> in;
};

// The interpreter is compiled twice. The lean kernel leaves out whatever is rare and needs many
// registers, so that more of its blocks can run at once. The full kernel has everything.

constexpr bool is_lean(ElementFunction function) {
  using enum ElementFunction;
  return function != pow && function != sin && function != cos;
}

constexpr bool is_lean(RunFunction function) {
  using enum RunFunction;
  return function != topk && function != attention_softmax && function != layer_norm &&
         function != softmax_gradient && function != layer_norm_gradient;
}

constexpr bool is_lean(KernelKind kind) {
  using enum KernelKind;
  return kind != take_strided && kind != add_strided && kind != gather && kind != scatter &&
         kind != matmul;
}

constexpr bool is_lean(const Task& task) {
  return is_lean(task.computation.kind) && is_lean(task.computation.element) &&
         is_lean(task.computation.run) && task.row_sizes == 0 && !is_wide(task.dtype) &&
         !is_wide(task.operand_dtype);
}

/// The first index that a plan found outside its axis.
struct IndexError {
  std::uint32_t claimed = 0;  ///< Set by the thread that gets to fill in the rest.
  ValueId value = kNone;
  std::uint32_t row = 0;
  Index index = 0;
};

/// Describes a program's launch. Its tasks follow it in memory. Each block runs them all, on some
/// rows and on one of the `parts` of those rows' items.
struct alignas(16) Program {
  /// Tasks are copied to shared memory this many at a time.
  static constexpr std::uint32_t kStagedTasks = 32;
  /// The shared memory that each thread has for its partial result in a reduction.
  static constexpr std::size_t kPartialBytes = 32;

  std::uint32_t task_count;
  std::uint32_t rows, rows_per_block;
  std::uint32_t parts, items_per_part;
  std::size_t scratch_width;  ///< Floats per row.
  Address spill;              ///< The scratch of all rows, or 0 if it is in shared memory.
  Address error;              ///< Of the plan's `IndexError`.
};

/// Shared memory holds the staged tasks, the partial results, and then the scratch.
constexpr std::size_t scratch_start(std::uint32_t threads) {
  return Program::kStagedTasks * sizeof(Task) + threads * Program::kPartialBytes;
}

/// Describes the launch that copies a weight as bfloat16, into rows that are `stride` of those
/// apart.
struct alignas(16) WeightRounding {
  static constexpr std::uint32_t kBlockElements = 4096;

  Address from, to;
  std::uint32_t size, width, stride;
};

/// What one block copies. An array of them describes the launch.
struct CopiedPiece {
  static constexpr std::size_t kMostFloats = 4096;

  Address from, to;
  std::size_t floats;
};

/// One parameter's part in an optimizer's step.
struct UpdateItem {
  UpdateRule rule;
  Address weight, gradient;
  std::array<Address, 2> moments;  ///< 0 where there is none.
  Address rows;                    ///< A list of those with a gradient, or 0 for all.
  std::uint32_t width;
  std::uint32_t size;  ///< The elements in all the rows that have a gradient.
  std::uint32_t first_block;
};

/// Describes all three launches of an optimizer's step.
struct Update {
  static constexpr std::uint32_t kBlockElements = 4096;

  Address items;
  std::uint32_t item_count, block_count;
  float clip_norm;
  Address squares;  ///< Doubles: the sum for each item, their total, and that for each block.
};

}  // namespace copse::detail::cuda
