#include "devices/cpu/step_runner.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "devices/cpu/portable/moves.h"
#include "devices/cpu/portable/plain_rows.h"
#include "runtime/ir/cost.h"
#include "runtime/ir/custom_kernel.h"
#include "runtime/ir/long_sums.h"
#include "runtime/ir/row_refused.h"

namespace copse::detail::cpu {
namespace {

/// A product's inputs, this many rows at a time, stay in the second-level cache beside the weight.
constexpr std::size_t kProductRows = 96;
/// An outer product's panels of this many rows fit the second-level cache.
constexpr std::size_t kOuterRows = 192;
/// A program's scratch stays within this part of the first-level cache.
constexpr std::size_t kScratchFloats = 4096;
constexpr std::size_t kMostProgramRows = 64;
/// Each `kOuterRows` rows add one term to a gradient. Beyond this many, they go through subtotals.
constexpr std::size_t kOuterRowsPerSubtotal = kLongestChain * kOuterRows;

/// How many rows a program works on at a time.
std::size_t block_rows(const Step& step) {
  if (step.scratch_width * kMostProgramRows <= kScratchFloats) {
    return std::min<std::size_t>(step.rows, kMostProgramRows);
  }
  return std::clamp<std::size_t>(kScratchFloats / step.scratch_width, 1, step.rows);
}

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
  std::size_t totals = 0;
  for (const Placement& each : plan_.placements_of(step)) {
    const Op op = code_[each.value].op;
    if (op == Op::scatter || op == Op::add_strided) {
      totals = std::max(totals, totals_floats(each.value));
    }
  }
  return block_rows(step) * step.scratch_width + totals;
}

std::size_t StepRunner::panel_floats(ValueId outer_product) const {
  const Instruction& instruction = code_[outer_product];
  const std::size_t panel = kernels_.panel_width();
  if (panel == 0) return 0;
  const std::size_t panels =
      std::min(divide_up(instruction.attributes.dims.product().k, panel), OuterTask::kPanels);
  return (panels + 1) * std::min<std::size_t>(instruction.rows, kOuterRows) * panel;
}

// An op that adds into its result holds one row in double precision, if that has long sums.
std::size_t StepRunner::totals_floats(ValueId id) const {
  const Instruction& instruction = code_[id];
  const Attributes& attributes = instruction.attributes;
  bool is_long = false;
  if (instruction.op == Op::scatter) {
    is_long = has_long_sums(attributes.dtype, attributes.dims.axis());
  } else {
    for (std::size_t row = 0; row < instruction.rows && !is_long; ++row) {
      is_long = has_long_sums(attributes.dtype, Strides::from(code_.data(id, row).data()));
    }
  }
  return is_long ? std::size_t{instruction.width} * floats_per_element(DType::float64) : 0;
}

void StepRunner::run(StepId id, Tile tile, ThreadScratch& scratch) const {
  const Step& step = plan_.steps[id];
  switch (step.kind) {
    case StepKind::program:
    case StepKind::matmul:  // Each row is a product of its own, so it is cut up like a program.
      return run_program(step, tile, scratch);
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

StepRunner::Range StepRunner::share(std::size_t size, std::size_t unit, Tile tile) {
  const std::size_t units = divide_up(size, unit);
  const auto edge = [&](std::size_t i) { return std::min(size, units * i / tile.count * unit); };
  return {edge(tile.index), edge(tile.index + 1)};
}

void StepRunner::run_product(ValueId id, Tile tile, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const Location& location = locations_[id];
  const LinearView linear(code_, id);
  const float* bias = linear.bias == nullptr ? nullptr : address(linear.bias->first, {});

  // With few rows the time goes to reading the weight, so tiles then share out its columns instead.
  const std::size_t panel = std::max<std::size_t>(kernels_.panel_width(), 1);
  const bool by_rows =
      instruction.rows >= 4 * kWholeTileRows * tile.count || instruction.width < panel * tile.count;
  const Range rows = share(instruction.rows, kWholeTileRows, by_rows ? tile : Tile{});
  const Range columns = share(instruction.width, panel, by_rows ? Tile{} : tile);

  const std::size_t blocks = divide_up(rows.size(), kProductRows);
  for (std::size_t i = 0; i < blocks; ++i) {
    const Range part = share(rows.size(), kWholeTileRows, {i, blocks});
    const Range block{rows.first + part.first, rows.first + part.last};
    const Range with_next{block.first, std::min(block.last + kProductRows, rows.last)};
    kernels_.product({.rows = block.size(),
                      .next_rows = with_next.size() - block.size(),
                      .inputs = resolve_parts(linear.inputs, with_next, scratch),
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
  const ParameterState& weight = *locations_[id].parameter;
  const Range outputs = share(weight.rows, kWholeTileRows, tile);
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
    const Range part = share(rows.size(), 1, {i, blocks});
    const Range block{rows.first + part.first, rows.first + part.last};
    resolve(upstream, {block}, left.data());
    kernels_.outer_product({.rows = block.size(),
                            .upstream = left.data(),
                            .inputs = resolve_parts(outer.right, block, scratch),
                            .columns = locations_[id].parameter->width,
                            .first_output = 0,
                            .last_output = outputs.size(),
                            .gradient = sums,
                            .scratch = scratch.floats.data()});
  }
}

void StepRunner::run_custom(ValueId id, Tile tile, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const Block block{share(instruction.rows, 1, tile)};
  const std::size_t rows = block.rows.size();
  scratch.pointers.resize((instruction.operand_count + 1) * rows);
  const float** next = scratch.pointers.data();
  for (const Operand& operand : code_.operands(id)) {
    resolve(operand, block, std::exchange(next, next + rows));
  }
  resolve(code_.whole(id), block, next);
  std::fill_n(address({id, narrow(block.rows.first), 0}, block), rows * instruction.width, 0.0F);
  instruction.attributes.custom->run(code_, id, block.rows.first, scratch.pointers);
}

void StepRunner::run_program(const Step& step, Tile tile, ThreadScratch& scratch) const {
  const std::size_t capacity = block_rows(step);
  scratch.floats.reserve(capacity * step.scratch_width);
  const Range rows = share(step.rows, 1, tile);
  for (std::size_t first = rows.first; first < rows.last; first += capacity) {
    const Block block{
        {first, std::min(first + capacity, rows.last)}, scratch.floats.data(), capacity};
    for (const Placement& placement : plan_.placements_of(step)) {
      run_instruction(placement.value, block, scratch);
    }
  }
}

template <class Visit>
void StepRunner::for_rows(ValueId id, const Block& block, const Visit& visit) const {
  for (auto row = narrow(block.rows.first); row < block.rows.last; ++row) {
    visit(row, std::span(address({id, row, 0}, block), code_[id].width));
  }
}

void StepRunner::run_instruction(ValueId id, const Block& block, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const Computation& computation = info(instruction.op).computation;
  const auto operands = code_.operands(id);
  const auto read = [&](const Operand& operand, std::uint32_t row) {
    return address(code_.ref(operand, row), block);
  };
  const auto data = [&](std::uint32_t row) { return code_.data(id, row).data(); };
  const auto each_row = [&](const auto& visit) { for_rows(id, block, visit); };
  const auto arithmetic = [&](const auto& kernel) { run_arithmetic(id, block, kernel); };
  using Row = std::uint32_t;
  using Out = std::span<float>;

  switch (computation.kind) {
    case KernelKind::copy:
      return each_row([&](Row row, Out out) {
        float* to = out.data();
        for (const Operand& part : operands) to = std::copy_n(read(part, row), part.width, to);
      });
    case KernelKind::fill:
      return each_row([&](Row row, Out out) { fill_row(data(row), out); });
    case KernelKind::dropout_mask:
      return each_row([&](Row row, Out out) { draw_dropout_mask(data(row), out); });
    case KernelKind::expand:
      return each_row([&](Row row, Out out) {
        expand_row(instruction.attributes, read(operands[0], row), out);
      });
    case KernelKind::take_strided:
    case KernelKind::add_strided:
      return each_row([&](Row row, Out out) {
        stride_row(computation.kind == KernelKind::add_strided, instruction.attributes.dtype,
                   data(row), read(operands[0], row), out);
      });
    case KernelKind::gather:
    case KernelKind::scatter:
      return run_indexing(id, block, computation.kind == KernelKind::scatter);
    case KernelKind::list_sum:
    case KernelKind::list_max:
      return run_list(id, block, scratch);
    case KernelKind::convert:
      return arithmetic([](const Kernels&, const RowTask& task) { plain_convert(task); });
    case KernelKind::where:
      return arithmetic([](const Kernels& set, const RowTask& task) { set.where(task); });
    case KernelKind::map:
      return arithmetic(
          [&](const Kernels& set, const RowTask& task) { set.map(computation.element, task); });
    case KernelKind::runs:
      return arithmetic(
          [&](const Kernels& set, const RowTask& task) { set.runs(computation.run, task); });
    case KernelKind::matmul:
      return arithmetic([](const Kernels& set, const RowTask& task) { set.matmul(task); });
    case KernelKind::accumulate:
      return run_accumulate(id, block);
    case KernelKind::none:
    case KernelKind::linear:
    case KernelKind::outer_product:
    case KernelKind::custom:
      break;
  }
  throw std::logic_error("faulty IR: a program has an op that needs another kind of step");
}

void StepRunner::run_indexing(ValueId id, const Block& block, bool adds) const {
  const IndexingView indexing(code_, id);
  for_rows(id, block, [&](std::uint32_t row, std::span<float> out) {
    const std::span<const Index> indices(
        elements<Index>(address(code_.ref(indexing.indices, row), block)), indexing.index_count);
    for (const Index index : indices) {
      if (!indexing.is_valid(index)) throw bad_index(code_, id, row, index);
    }
    index_row(adds, code_[id].attributes, indices, address(code_.ref(indexing.source, row), block),
              out);
  });
}

void StepRunner::run_list(ValueId id, const Block& block, ThreadScratch& scratch) const {
  const Computation& computation = info(code_[id].op).computation;
  const DType dtype = code_[id].attributes.dtype;
  for_rows(id, block, [&](std::uint32_t row, std::span<float> out) {
    scratch.pointers.clear();
    for (const Ref& term : code_.list(code_.operands(id).front(), row)) {
      scratch.pointers.push_back(address(term, block));
    }
    if (computation.kind == KernelKind::list_sum && !is_wide(dtype)) {
      return kernels_.sum(scratch.pointers, out);
    }
    plain_list(computation.element, dtype, scratch.pointers, out);
  });
}

template <class Kernel>
void StepRunner::run_arithmetic(ValueId id, const Block& block, const Kernel& kernel) const {
  const Instruction& instruction = code_[id];
  const auto operands = code_.operands(id);
  std::array<float*, kMostProgramRows> out;
  std::array<std::array<const float*, kMostProgramRows>, 3> in;
  const auto input = [&](std::size_t i) { return i < operands.size() ? in[i].data() : nullptr; };
  RowTask task{block.rows.size(), operands[0].width, out.data(), input(0),
               input(1),          input(2),          nullptr,    instruction.attributes};
  if (info(instruction.op).data_words > 0) task.data = code_.data(id, block.rows.first).data();

  // Rows that lie end to end are one long row, with one tail instead of many.
  Block resolved = block;
  if (info(instruction.op).form == Form::elementwise &&
      std::ranges::all_of(operands, [&](const Operand& x) { return contiguous(x); })) {
    task.width *= std::exchange(task.rows, 1);
    resolved.rows.last = block.rows.first + 1;
  }
  for (std::size_t i = 0; i < operands.size(); ++i) resolve(operands[i], resolved, in[i].data());
  resolve(code_.whole(id), resolved, out.data());
  kernel(is_wide(instruction.attributes.operand_dtype) ? reference_kernels() : kernels_, task);
}

void StepRunner::run_accumulate(ValueId id, const Block& block) const {
  const AccumulateView accumulate(code_, id);
  const Gradient& gradient = locations_[id].parameter->gradient.host();
  std::array<float*, kMostProgramRows> sums;
  std::array<const float*, kMostProgramRows> terms;
  for (std::size_t i = 0; i < block.rows.size(); ++i) {
    sums[i] = gradient.row(accumulate.target_rows[block.rows.first + i]);
  }
  resolve(accumulate.terms, block, terms.data());
  kernels_.map(ElementFunction::add, {.rows = block.rows.size(),
                                      .width = accumulate.terms.width,
                                      .out = sums.data(),
                                      .a = sums.data(),
                                      .b = terms.data()});
}

float* StepRunner::address(Ref ref, const Block& block) const {
  const Location& location = locations_[ref.value];
  if (!location.in_scratch) return location.base + ref.row * location.stride + ref.column;
  return block.scratch + location.scratch_offset * block.capacity +
         (ref.row - block.rows.first) * location.stride + ref.column;
}

bool StepRunner::contiguous(const Operand& operand) const {
  return operand.kind == Operand::Kind::view &&
         locations_[operand.first.value].stride == operand.width;
}

template <class Float>
void StepRunner::resolve(const Operand& operand, const Block& block, Float** pointers) const {
  const std::uint32_t first = narrow(block.rows.first);
  const std::uint32_t count = narrow(block.rows.size());
  if (operand.kind == Operand::Kind::gather) {
    for (std::uint32_t i = 0; i < count; ++i) {
      pointers[i] = address(code_.ref(operand, first + i), block);
    }
    return;
  }
  Float* start = address(code_.ref(operand, first), block);
  const std::size_t stride =
      operand.kind == Operand::Kind::view ? locations_[operand.first.value].stride : 0;
  for (std::size_t i = 0; i < count; ++i) pointers[i] = start + i * stride;
}

std::span<const InputPart> StepRunner::resolve_parts(std::span<const Operand> operands, Range rows,
                                                     ThreadScratch& scratch) const {
  scratch.pointers.resize(operands.size() * rows.size());
  scratch.parts.clear();
  const float** pointers = scratch.pointers.data();
  for (const Operand& operand : operands) {
    resolve(operand, {rows}, pointers);
    scratch.parts.push_back({pointers, operand.width});
    pointers += rows.size();
  }
  return scratch.parts;
}

}  // namespace copse::detail::cpu
