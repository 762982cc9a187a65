#include "devices/cpu/product_runner.h"

#include <algorithm>
#include <array>

#include "runtime/ir/long_sums.h"
#include "runtime/ir/views.h"

namespace copse::detail::cpu {
namespace {

/// Each task of an outer product adds one term to a gradient. Beyond this many rows, the terms go
/// through subtotals.
constexpr std::size_t kOuterRowsPerSubtotal = kLongestChain * kMostProductRows;

}  // namespace

std::size_t ProductRunner::scratch_floats(ValueId id, std::size_t tiles) const {
  const Instruction& instruction = code_[id];
  if (instruction.op == Op::matmul) return transpose_floats(id);
  if (is_linear(instruction.op)) return strip_floats(id);
  if (instruction.op != Op::accumulate_outer) return 0;
  const ProductDims dims = instruction.attributes.dims.product();
  const std::size_t outputs = round_up(divide_up(dims.n, tiles), kWholeTileRows);
  return panel_floats(id) + (instruction.rows > kOuterRowsPerSubtotal ? outputs * dims.k : 0);
}

std::size_t ProductRunner::strip_floats(ValueId linear) const {
  const Instruction& instruction = code_[linear];
  return products_.product_scratch(std::min<std::size_t>(instruction.rows, Strip::kMostRows),
                                   instruction.attributes.dims.product().k);
}

std::size_t ProductRunner::panel_floats(ValueId outer_product) const {
  const Instruction& instruction = code_[outer_product];
  return products_.outer_scratch(std::min<std::size_t>(instruction.rows, kMostProductRows),
                                 instruction.attributes.dims.product().k);
}

std::size_t ProductRunner::transpose_floats(ValueId matmul) const {
  const Instruction& instruction = code_[matmul];
  if (!instruction.attributes.orders.right.transposed) return 0;
  std::size_t most = 0;
  for (std::size_t row = 0; row < instruction.rows; ++row) {
    const ProductDims dims = code_.dims(instruction, row).product();
    most = std::max(most, dims.k * std::min<std::size_t>(dims.n, kWholePanels));
  }
  return most;
}

std::size_t ProductRunner::most_tiles(const Instruction& linear) const {
  const std::size_t panel = products_.panel_width();
  return std::max(divide_up(linear.width, panel), divide_up(linear.rows, kWholeTileRows));
}

void ProductRunner::run_linear(ValueId id, Tile tile, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  // With few rows the time goes to reading the weight, so tiles then share out its columns instead.
  const std::size_t panel = products_.panel_width();
  const bool by_rows = instruction.rows >= 4 * kWholeTileRows * tile.count ||
                       divide_up(instruction.width, panel) < tile.count;
  const Range rows = Range::share(instruction.rows, kWholeTileRows, by_rows ? tile : Tile{});
  const Range columns = Range::share(instruction.width, panel, by_rows ? Tile{} : tile);
  for_strips(rows, [&](const Strip& strip) { run_strip(id, strip, {}, columns, scratch); });
}

void ProductRunner::run_strip(ValueId id, const Strip& strip, const Window& strips, Range columns,
                              ThreadScratch& scratch) const {
  const Location& location = addresses_[id];
  const LinearView linear(code_, id);
  Block inputs{.rows = strip.rows, .strips = strips};
  const auto is_in_strip = [&](const Operand& part) {
    return part.kind == Operand::Kind::view &&
           addresses_[part.first.value].rows == Location::Rows::strip;
  };
  if (std::ranges::none_of(linear.inputs, is_in_strip)) inputs.rows.last += strip.next_rows;
  scratch.factors.reserve(strip_floats(id));
  products_.product({.rows = strip.rows.size(),
                     .next_rows = inputs.rows.last - strip.rows.last,
                     .inputs = list_parts(linear.inputs, inputs, scratch),
                     .depth = linear.depth,
                     .columns = location.stride,
                     .weight = location.parameter->values.host(),
                     .transposed = linear.transposed,
                     .panels = location.panels,
                     .bias = linear.bias == nullptr ? nullptr : addresses_.of(linear.bias->first),
                     .first_column = columns.first,
                     .last_column = columns.last,
                     .out = addresses_.of(code_.whole(id), inputs),
                     .backwards = location.backwards != strip.is_odd,
                     .scratch = scratch.factors.data()});
}

void ProductRunner::run_outer_product(ValueId id, Tile tile, ThreadScratch& scratch) const {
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
void ProductRunner::add_outer_products(ValueId id, Range rows, Range outputs, float* sums,
                                       ThreadScratch& scratch) const {
  const OuterProductView outer(code_, id);
  const Operand upstream = outer.left.columns(narrow(outputs.first), narrow(outputs.size()));
  std::array<const float*, kMostProductRows> left;
  const std::size_t blocks = divide_up(rows.size(), kMostProductRows);
  for (std::size_t i = 0; i < blocks; ++i) {
    const Range part = Range::share(rows.size(), 1, {i, blocks});
    const Range block{rows.first + part.first, rows.first + part.last};
    addresses_.list(upstream, {block}, left.data());
    products_.outer_product({.rows = block.size(),
                             .upstream = left.data(),
                             .inputs = list_parts(outer.right, {block}, scratch),
                             .columns = addresses_[id].parameter->width,
                             .first_output = 0,
                             .last_output = outputs.size(),
                             .gradient = sums,
                             .scratch = scratch.floats.data()});
  }
}

// Each row is a product of its own.
void ProductRunner::run_matmul(ValueId id, Tile tile, ThreadScratch& scratch) const {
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

std::span<const InputPart> ProductRunner::list_parts(std::span<const Operand> operands,
                                                     const Block& block,
                                                     ThreadScratch& scratch) const {
  scratch.pointers.resize(std::max(scratch.pointers.size(), operands.size() * block.rows.size()));
  scratch.parts.clear();
  const float** pointers = scratch.pointers.data();
  for (const Operand& operand : operands) {
    addresses_.list(operand, block, pointers);
    scratch.parts.push_back({pointers, operand.width});
    pointers += block.rows.size();
  }
  return scratch.parts;
}

}  // namespace copse::detail::cpu
