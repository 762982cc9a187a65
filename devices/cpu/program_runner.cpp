#include "devices/cpu/program_runner.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "devices/cpu/cell_runner.h"
#include "devices/cpu/portable/moves.h"
#include "devices/cpu/row_kernel.h"
#include "runtime/ir/long_sums.h"
#include "runtime/ir/row_refused.h"
#include "runtime/ir/views.h"

namespace copse::detail::cpu {
namespace {

/// A program's scratch stays within this, so that it fits the first-level cache.
constexpr std::size_t kScratchFloats = 8192;

/// How many rows a program works on at a time.
std::size_t block_rows(const Step& step) {
  if (step.scratch_width * Block::kMostRows <= kScratchFloats) {
    return std::min<std::size_t>(step.rows, Block::kMostRows);
  }
  return std::clamp<std::size_t>(kScratchFloats / step.scratch_width, 1, step.rows);
}

}  // namespace

std::size_t ProgramRunner::scratch_floats(const Step& step) const {
  std::size_t totals = 0, factors = 0;
  for (const Placement& each : plan_.placements_of(step)) {
    const Op op = code_[each.value].op;
    if (is_linear(op)) factors = std::max(factors, products_.scratch_floats(each.value, 1));
    if (op == Op::scatter || op == Op::add_strided) {
      totals = std::max(totals, totals_floats(each.value));
    }
  }
  return block_rows(step) * step.scratch_width + Strip::kMostRows * step.strip_width + totals +
         factors;
}

// An op that adds into its result holds one row in double precision, if that has long sums.
std::size_t ProgramRunner::totals_floats(ValueId id) const {
  const Instruction& instruction = code_[id];
  const DType dtype = instruction.attributes.dtype;
  std::size_t widest = 0;
  for (std::size_t row = 0; row < instruction.rows && widest < instruction.width; ++row) {
    const bool is_long = instruction.op == Op::scatter
                             ? has_long_sums(dtype, code_.dims(instruction, row).axis())
                             : has_long_sums(dtype, Strides::from(code_.data(id, row).data()));
    if (is_long) widest = std::max<std::size_t>(widest, code_.width(instruction.widths(), row));
  }
  return widest * floats_per_element(DType::float64);
}

void ProgramRunner::run(const Step& step, Tile tile, ThreadScratch& scratch) const {
  const std::size_t capacity = block_rows(step);
  scratch.floats.reserve(capacity * step.scratch_width + Strip::kMostRows * step.strip_width);
  const Window blocks{scratch.floats.data(), capacity, 0, step.scratch_width};
  const auto all = plan_.placements_of(step);
  if (step.flops == 0) {
    return run_cheap_ops(all, {Range::share(step.rows, 1, tile), blocks}, scratch);
  }

  const auto multiplies = [&](const Placement& each) { return is_linear(code_[each.value].op); };
  for_strips(Range::share(step.rows, kWholeTileRows, tile), [&](const Strip& strip) {
    const Window strips{blocks.floats + capacity * step.scratch_width, Strip::kMostRows,
                        strip.rows.first};
    for (auto next = all.begin();;) {
      const auto product = std::find_if(next, all.end(), multiplies);
      if (product != next) run_cheap_ops({next, product}, {strip.rows, blocks, strips}, scratch);
      if (product == all.end()) break;
      products_.run_strip(product->value, strip, strips, {0, code_[product->value].width}, scratch);
      next = product + 1;
    }
  });
}

void ProgramRunner::run_cheap_ops(std::span<const Placement> ops, const Block& whole,
                                  ThreadScratch& scratch) const {
  Block block = whole;
  for (std::size_t first = whole.rows.first; first < whole.rows.last; first = block.rows.last) {
    const std::size_t last = std::min(first + block.scratch.capacity, whole.rows.last);
    block.rows = {first, last};
    block.scratch.first_row = first;
    for (const auto& [id, storage, offset] : ops) {
      if (!code_[id].is_ragged()) {
        run_rows(id, block, scratch);
        continue;
      }
      for (std::size_t row = first; row < last; ++row) run_rows(id, block.only(row), scratch);
    }
  }
}

template <class Visit>
void ProgramRunner::for_rows(ValueId id, const Block& block, const Visit& visit) const {
  const std::size_t width = code_.width(code_[id].widths(), block.rows.first);
  for (auto row = narrow(block.rows.first); row < block.rows.last; ++row) {
    visit(row, std::span(addresses_.of(Ref{id, row, 0}, block), width));
  }
}

void ProgramRunner::run_rows(ValueId id, const Block& block, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const Computation& computation = info(instruction.op).computation;
  const auto data = [&](std::uint32_t row) { return code_.data(id, row).data(); };
  const auto each_row = [&](const auto& visit) { for_rows(id, block, visit); };
  using Row = std::uint32_t;
  using Out = std::span<float>;

  switch (computation.kind) {
    case KernelKind::copy:
      return run_copies(id, block);
    case KernelKind::fill:
      return each_row([&](Row row, Out out) { fill_row(data(row), out); });
    case KernelKind::dropout_mask:
      return each_row([&](Row row, Out out) { kernels_.dropout_mask(data(row), out); });
    case KernelKind::take_strided:
    case KernelKind::add_strided:
      return each_row([&](Row row, Out out) {
        stride_row(computation.kind == KernelKind::add_strided, instruction.attributes.dtype,
                   data(row), addresses_.of(code_.operands(id)[0], block.only(row)), out);
      });
    case KernelKind::gather:
    case KernelKind::scatter:
      return run_indexing(id, block);
    case KernelKind::list_sum:
    case KernelKind::list_max:
      return run_list(id, block, scratch);
    case KernelKind::expand:
    case KernelKind::convert:
    case KernelKind::where:
    case KernelKind::map:
    case KernelKind::runs:
      return run_arithmetic(id, block);
    case KernelKind::cell:
      return run_cell(kernels_, code_, addresses_, id, block, scratch.cell_pointers);
    case KernelKind::accumulate:
      return run_accumulate(id, block);
    case KernelKind::none:
    case KernelKind::matmul:
    case KernelKind::linear:
    case KernelKind::outer_product:
    case KernelKind::custom:
      break;
  }
  throw std::logic_error("faulty IR: a program has an op that needs another kind of step");
}

void ProgramRunner::run_copies(ValueId id, const Block& block) const {
  BlockPointers<float> out;
  BlockPointers<const float> in;
  addresses_.list(code_.whole(id), block, out.data());
  for (const Operand& part : code_.operands(id)) {
    const std::size_t width = code_.width(part.widths(), block.rows.first);
    addresses_.list(part, block, in.data());
    kernels_.copy({.rows = block.rows.size(), .width = width, .out = out.data(), .a = in.data()});
    for (std::size_t i = 0; i < block.rows.size(); ++i) out[i] += width;
  }
}

void ProgramRunner::run_indexing(ValueId id, const Block& block) const {
  const bool adds = code_[id].op == Op::scatter;
  for_rows(id, block, [&](std::uint32_t row, std::span<float> out) {
    const IndexingView indexing(code_, id, row);
    const std::span<const Index> indices(elements<Index>(addresses_.of(indexing.indices, block)),
                                         indexing.index_count);
    for (const Index index : indices) {
      if (!indexing.is_valid(index)) throw bad_index(code_, id, row, index);
    }
    index_row(adds, code_[id].attributes.dtype, indexing.dims, indices,
              addresses_.of(indexing.source, block), out);
  });
}

void ProgramRunner::run_list(ValueId id, const Block& block, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const Operand& lists = code_.operands(id).front();
  const std::uint32_t first = narrow(block.rows.first), rows = narrow(block.rows.size());
  // The lists of consecutive rows follow each other.
  const Ref* const begin = code_.list(lists, first).data();
  std::array<std::uint32_t, Block::kMostRows> ends;
  for (std::uint32_t i = 0; i < rows; ++i) {
    ends[i] = narrow(std::to_address(code_.list(lists, first + i).end()) - begin);
  }
  const std::size_t count = ends[rows - 1];
  if (scratch.pointers.size() < count) scratch.pointers.resize(count);
  addresses_.list(lists, std::span(begin, count), scratch.pointers.data());

  BlockPointers<float> out;
  addresses_.list(code_.whole(id), block, out.data());
  const DType dtype = instruction.attributes.dtype;
  kernels_for(dtype).list(info(instruction.op).computation.element,
                          {.rows = rows,
                           .width = code_.width(instruction.widths(), first),
                           .out = out.data(),
                           .terms = scratch.pointers.data(),
                           .ends = ends.data(),
                           .dtype = dtype});
}

void ProgramRunner::run_arithmetic(ValueId id, const Block& block) const {
  const Instruction& instruction = code_[id];
  const OpInfo& op = info(instruction.op);
  const auto operands = code_.operands(id);
  BlockPointers<float> out;
  std::array<BlockPointers<const float>, 3> in;
  const auto input = [&](std::size_t i) { return i < operands.size() ? in[i].data() : nullptr; };
  RowTask task{.rows = block.rows.size(),
               .width = code_.width(operands[0].widths(), block.rows.first),
               .out = out.data(),
               .a = input(0),
               .b = input(1),
               .c = input(2),
               .dims = code_.dims(instruction, block.rows.first).runs(),
               .dtype = instruction.attributes.dtype,
               .operand_dtype = instruction.attributes.operand_dtype};
  if (op.data_words > 0) {
    task.data = code_.data(id, block.rows.first).data();
    task.data_step = instruction.shares_data ? 0 : op.data_words;
  }

  // Rows that lie end to end are one long row, with one tail instead of many.
  Block listed = block;
  if (op.form == Form::elementwise && task.data_step == 0 &&
      std::ranges::all_of(operands, [&](const Operand& x) { return addresses_.contiguous(x); })) {
    task.width *= std::exchange(task.rows, 1);
    listed = block.only(block.rows.first);
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    addresses_.list(operands[i], listed, in[i].data());
  }
  addresses_.list(code_.whole(id), listed, out.data());
  run_row_kernel(kernels_for(task.operand_dtype), op.computation, task);
}

void ProgramRunner::run_accumulate(ValueId id, const Block& block) const {
  const AccumulateView accumulate(code_, id);
  const Gradient& gradient = addresses_[id].parameter->gradient.host();
  BlockPointers<float> sums;
  BlockPointers<const float> terms;
  for (std::size_t i = 0; i < block.rows.size(); ++i) {
    sums[i] = gradient.row(accumulate.target_rows[block.rows.first + i]);
  }
  addresses_.list(accumulate.terms, block, terms.data());
  kernels_.map(ElementFunction::add, {.rows = block.rows.size(),
                                      .width = accumulate.terms.width,
                                      .out = sums.data(),
                                      .a = sums.data(),
                                      .b = terms.data()});
}

const Kernels& ProgramRunner::kernels_for(DType dtype) const {
  return is_wide(dtype) ? reference_kernels() : kernels_;
}

}  // namespace copse::detail::cpu
