#include "devices/cpu/step_runner.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/ir/cost.h"
#include "runtime/ir/custom_kernel.h"
#include "runtime/ir/long_sums.h"
#include "runtime/ir/views.h"

namespace copse::detail::cpu {
namespace {

/// A product's inputs, this many rows at a time, stay in the second-level cache beside the weight.
constexpr std::size_t kProductRows = 96;
/// An outer product's panels of this many rows fit the second-level cache.
constexpr std::size_t kOuterRows = 192;
/// Each `kOuterRows` rows add one term to a gradient. Beyond this many, they go through subtotals.
constexpr std::size_t kOuterRowsPerSubtotal = kLongestChain * kOuterRows;

}  // namespace

std::size_t StepRunner::tile_count(StepId id, std::size_t threads) const {
  const Step& step = plan_.steps[id];
  const std::size_t most =
      step.splits_weight() ? threads : std::min<std::size_t>(threads, step.rows);
  return std::clamp<std::size_t>(step.work / kLeastTileWork, 1, most);
}

std::size_t StepRunner::scratch_floats(StepId id, std::size_t tiles) const {
  const Step& step = plan_.steps[id];
  if (step.kind == StepKind::outer_product) {
    const ProductDims dims = code_[plan_.leader(step)].attributes.dims.product();
    const std::size_t outputs = round_up(divide_up(dims.n, tiles), kWholeTileRows);
    return panel_floats(plan_.leader(step)) +
           (step.rows > kOuterRowsPerSubtotal ? outputs * dims.k : 0);
  }
  if (step.kind == StepKind::matmul) return transpose_floats(plan_.leader(step));
  return step.kind == StepKind::program ? programs_.scratch_floats(step) : 0;
}

std::size_t StepRunner::panel_floats(ValueId outer_product) const {
  const Instruction& instruction = code_[outer_product];
  const std::size_t panel = kernels_.panel_width();
  if (panel == 0) return 0;
  const std::size_t panels =
      std::min(divide_up(instruction.attributes.dims.product().k, panel), OuterTask::kPanels);
  return (panels + 1) * std::min<std::size_t>(instruction.rows, kOuterRows) * panel;
}

std::size_t StepRunner::transpose_floats(ValueId matmul) const {
  const Instruction& instruction = code_[matmul];
  if (!instruction.attributes.orders.right.transposed) return 0;
  std::size_t most = 0;
  for (std::size_t row = 0; row < instruction.rows; ++row) {
    const ProductDims dims = code_.dims(instruction, row).product();
    most = std::max(most, dims.k * std::min<std::size_t>(dims.n, kernels_.panel_width()));
  }
  return most;
}

void StepRunner::run(StepId id, Tile tile, ThreadScratch& scratch) const {
  const Step& step = plan_.steps[id];
  switch (step.kind) {
    case StepKind::program:
      return programs_.run(step, tile, scratch);
    case StepKind::matmul:
      return run_matmul(plan_.leader(step), tile, scratch);
    case StepKind::linear:
      for (const Placement& each : plan_.placements_of(step)) {
        run_product(each.value, tile, scratch);
      }
      return;
    case StepKind::outer_product:
      return run_outer_product(plan_.leader(step), tile, scratch);
    case StepKind::custom:
      return run_custom(plan_.leader(step), tile, scratch);
  }
}

void StepRunner::run_product(ValueId id, Tile tile, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const Location& location = addresses_[id];
  const LinearView linear(code_, id);
  const float* bias = linear.bias == nullptr ? nullptr : addresses_.of(linear.bias->first);

  // With few rows the time goes to reading the weight, so tiles then share out its columns instead.
  const std::size_t panel = std::max<std::size_t>(kernels_.panel_width(), 1);
  const bool by_rows =
      instruction.rows >= 4 * kWholeTileRows * tile.count || instruction.width < panel * tile.count;
  const Range rows = Range::share(instruction.rows, kWholeTileRows, by_rows ? tile : Tile{});
  const Range columns = Range::share(instruction.width, panel, by_rows ? Tile{} : tile);

  const std::size_t blocks = divide_up(rows.size(), kProductRows);
  for (std::size_t i = 0; i < blocks; ++i) {
    const Range part = Range::share(rows.size(), kWholeTileRows, {i, blocks});
    const Range block{rows.first + part.first, rows.first + part.last};
    const Range with_next{block.first, std::min(block.last + kProductRows, rows.last)};
    kernels_.product({.rows = block.size(),
                      .next_rows = with_next.size() - block.size(),
                      .inputs = list_parts(linear.inputs, with_next, scratch),
                      .depth = linear.depth,
                      .columns = instruction.width,
                      .weight = location.parameter->values.host(),
                      .transposed = linear.transposed,
                      .panels = location.panels,
                      .bias = bias,
                      .first_column = columns.first,
                      .last_column = columns.last,
                      .out = location.base + block.first * location.stride,
                      .backwards = location.backwards != (i % 2 == 1)});
  }
}

void StepRunner::run_outer_product(ValueId id, Tile tile, ThreadScratch& scratch) const {
  const ParameterState& weight = *addresses_[id].parameter;
  const Range outputs = Range::share(weight.rows, kWholeTileRows, tile);
  if (outputs.size() == 0) return;
  float* gradient = weight.gradient.host().row(0) + outputs.first * weight.width;
  const std::size_t rows = code_[id].rows;
  const std::size_t panels = panel_floats(id);
  if (rows <= kOuterRowsPerSubtotal) {
    scratch.floats.reserve(panels);
    return add_outer_products(id, {0, rows}, outputs, gradient, scratch);
  }
  const std::size_t size = outputs.size() * weight.width;
  scratch.floats.reserve(panels + size);
  float* subtotal = scratch.floats.data() + panels;
  for (std::size_t first = 0; first < rows; first += kOuterRowsPerSubtotal) {
    std::fill_n(subtotal, size, 0.0F);
    add_outer_products(id, {first, std::min(first + kOuterRowsPerSubtotal, rows)}, outputs,
                       subtotal, scratch);
    kernels_.map(ElementFunction::add,
                 {.rows = 1, .width = size, .out = &gradient, .a = &gradient, .b = &subtotal});
  }
}

// `sums` has a row for each of `outputs`.
void StepRunner::add_outer_products(ValueId id, Range rows, Range outputs, float* sums,
                                    ThreadScratch& scratch) const {
  const OuterProductView outer(code_, id);
  const Operand upstream = outer.left.columns(narrow(outputs.first), narrow(outputs.size()));
  std::array<const float*, kOuterRows> left;
  const std::size_t blocks = divide_up(rows.size(), kOuterRows);
  for (std::size_t i = 0; i < blocks; ++i) {
    const Range part = Range::share(rows.size(), 1, {i, blocks});
    const Range block{rows.first + part.first, rows.first + part.last};
    addresses_.list(upstream, {block}, left.data());
    kernels_.outer_product({.rows = block.size(),
                            .upstream = left.data(),
                            .inputs = list_parts(outer.right, block, scratch),
                            .columns = addresses_[id].parameter->width,
                            .first_output = 0,
                            .last_output = outputs.size(),
                            .gradient = sums,
                            .scratch = scratch.floats.data()});
  }
}

// Each row is a product of its own.
void StepRunner::run_matmul(ValueId id, Tile tile, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const Attributes& attributes = instruction.attributes;
  const Kernels& kernels = is_wide(attributes.dtype) ? reference_kernels() : kernels_;
  scratch.floats.reserve(transpose_floats(id));
  const Range rows = Range::share(instruction.rows, 1, tile);
  for (auto row = narrow(rows.first); row < rows.last; ++row) {
    const auto read = [&](const Operand& operand) {
      return addresses_.of(code_.ref(operand, row));
    };
    kernels.matmul({read(code_.operands(id)[0]), read(code_.operands(id)[1]), read(code_.whole(id)),
                    code_.dims(instruction, row).product(), attributes.orders, attributes.dtype,
                    scratch.floats.data()});
  }
}

void StepRunner::run_custom(ValueId id, Tile tile, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const Block block{Range::share(instruction.rows, 1, tile)};
  const std::size_t rows = block.rows.size();
  scratch.pointers.resize((instruction.operand_count + 1) * rows);
  const float** next = scratch.pointers.data();
  for (const Operand& operand : code_.operands(id)) {
    addresses_.list(operand, block, std::exchange(next, next + rows));
  }
  addresses_.list(code_.whole(id), block, next);
  std::fill_n(addresses_.of(code_.whole(id), block), rows * instruction.width, 0.0F);
  instruction.attributes.custom->run(code_, id, block.rows.first, scratch.pointers);
}

std::span<const InputPart> StepRunner::list_parts(std::span<const Operand> operands, Range rows,
                                                  ThreadScratch& scratch) const {
  scratch.pointers.resize(std::max(scratch.pointers.size(), operands.size() * rows.size()));
  scratch.parts.clear();
  const float** pointers = scratch.pointers.data();
  for (const Operand& operand : operands) {
    addresses_.list(operand, {rows}, pointers);
    scratch.parts.push_back({pointers, operand.width});
    pointers += rows.size();
  }
  return scratch.parts;
}

}  // namespace copse::detail::cpu
