#include "devices/cpu/step_runner.h"

#include <algorithm>
#include <array>
#include <utility>

#include "devices/cpu/portable/moves.h"
#include "devices/device.h"
#include "runtime/ir/custom_kernel.h"

namespace copse::detail {
namespace {

/// A product's inputs, this many rows at a time, stay in the second-level cache beside the weight.
constexpr std::size_t kProductRows = 96;
/// A multiple of every kernel's register tile.
constexpr std::size_t kRowUnit = 8;
/// An outer product's panels of this many rows fit the second-level cache.
constexpr std::size_t kOuterRows = 192;
/// A program's scratch stays within this part of the first-level cache.
constexpr std::size_t kScratchFloats = 4096;
constexpr std::size_t kMostProgramRows = 64;

}  // namespace

std::size_t StepRunner::tile_count(const Step& step, std::size_t threads) const {
  const Op op = code_[plan_.leader(step)].op;
  const bool splits_columns = is_product(op) && op != Op::matmul;
  const std::size_t most = splits_columns ? threads : std::min<std::size_t>(threads, step.rows);
  return std::clamp<std::size_t>(step.work / kLeastTileWork, 1, most);
}

void StepRunner::run(const Step& step, Tile tile, ThreadScratch& scratch) const {
  const Op op = code_[plan_.leader(step)].op;
  if (op == Op::accumulate_outer) {
    run_outer_product(plan_.leader(step), tile, scratch);
  } else if (is_linear(op)) {
    for (const Placement& product : plan_.placements_of(step)) {
      run_product(product.value, tile, scratch);
    }
  } else if (info(op).form == Form::opaque) {
    run_custom(plan_.leader(step), tile, scratch);
  } else {
    run_program(step, tile, scratch);
  }
}

void StepRunner::finish(const Step& step) const {
  for (const Placement& placement : plan_.placements_of(step)) {
    if (placement.storage != Storage::none) continue;
    const Binding& binding = bindings_[placement.value];
    if (binding.completes_gradient && binding.parameter->on_gradient) {
      binding.parameter->on_gradient();
    }
  }
}

StepRunner::Range StepRunner::share(std::size_t size, std::size_t unit, Tile tile) {
  const std::size_t units = divide_up(size, unit);
  const auto edge = [&](std::size_t i) { return std::min(size, units * i / tile.count * unit); };
  return {edge(tile.index), edge(tile.index + 1)};
}

void StepRunner::run_product(ValueId id, Tile tile, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const Binding& binding = bindings_[id];
  auto inputs = code_.operands(id);
  const float* bias = nullptr;
  if (instruction.has_bias) {
    bias = address(inputs.back().first, {});
    inputs = inputs.first(inputs.size() - 1);
  }

  // Few rows are bound by reading the weight, so each thread takes a part of that instead.
  const std::size_t panel = std::max<std::size_t>(kernels_.panel_width(), 1);
  const bool by_rows =
      instruction.rows >= 4 * kRowUnit * tile.count || instruction.width < panel * tile.count;
  const Range rows = share(instruction.rows, kRowUnit, by_rows ? tile : Tile{});
  const Range columns = share(instruction.width, panel, by_rows ? Tile{} : tile);

  const std::size_t blocks = divide_up(rows.size(), kProductRows);
  for (std::size_t i = 0; i < blocks; ++i) {
    const Range part = share(rows.size(), kRowUnit, {i, blocks});
    const Range block{rows.first + part.first, rows.first + part.last};
    const Range with_next{block.first, std::min(block.last + kProductRows, rows.last)};
    kernels_.product({.rows = block.size(),
                      .next_rows = with_next.size() - block.size(),
                      .inputs = resolve_parts(inputs, with_next, scratch),
                      .depth = instruction.attributes.dims.k,
                      .columns = instruction.width,
                      .weight = binding.parameter->values.data(),
                      .transposed = instruction.op == Op::linear_transposed,
                      .panels = binding.panels,
                      .bias = bias,
                      .first_column = columns.first,
                      .last_column = columns.last,
                      .out = binding.base + block.first * binding.stride,
                      .backwards = binding.backwards != (i % 2 == 1)});
  }
}

void StepRunner::run_outer_product(ValueId id, Tile tile, ThreadScratch& scratch) const {
  const ParameterState& weight = *bindings_[id].parameter;
  const Range outputs = share(weight.rows, kRowUnit, tile);
  if (outputs.size() == 0) return;
  scratch.floats.reserve((OuterTask::kPanels + 1) * kOuterRows * kernels_.panel_width());
  const std::size_t rows = code_[id].rows;
  const std::size_t blocks = divide_up(rows, kOuterRows);
  for (std::size_t i = 0; i < blocks; ++i) {
    const Range block = share(rows, 1, {i, blocks});
    const auto parts = resolve_parts(code_.operands(id), block, scratch);
    kernels_.outer_product({.rows = block.size(),
                            .upstream = parts.front().rows,
                            .inputs = parts.subspan(1),
                            .columns = weight.width,
                            .first_output = outputs.first,
                            .last_output = outputs.last,
                            .gradient = weight.gradient.row(0),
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
  run_custom_rows(code_, id, block.rows.first, scratch.pointers);
}

void StepRunner::run_program(const Step& step, Tile tile, ThreadScratch& scratch) const {
  const std::size_t capacity = std::clamp<std::size_t>(
      kScratchFloats / std::max<std::size_t>(step.scratch_width, 1), 1, kMostProgramRows);
  scratch.floats.reserve(std::max(kScratchFloats, step.scratch_width));
  const Range rows = share(step.rows, 1, tile);
  for (std::size_t first = rows.first; first < rows.last; first += capacity) {
    const Block block{
        {first, std::min(first + capacity, rows.last)}, scratch.floats.data(), capacity};
    for (const Placement& placement : plan_.placements_of(step)) {
      run_instruction(placement.value, block, scratch);
    }
  }
}

// Ops that only move data are done here, for all kernel sets alike.
void StepRunner::run_instruction(ValueId id, const Block& block, ThreadScratch& scratch) const {
  const Instruction& instruction = code_[id];
  const auto operands = code_.operands(id);
  const auto for_rows = [&](const auto& function) {
    for (auto row = narrow(block.rows.first); row < block.rows.last; ++row) {
      function(row, std::span(address({id, row, 0}, block), instruction.width));
    }
  };
  const auto read = [&](const Operand& operand, std::uint32_t row) {
    return address(code_.ref(operand, row), block);
  };
  const auto data = [&](std::size_t row) {
    return &code_.words[instruction.first_word + row * info(instruction.op).data_words];
  };
  using Out = std::span<float>;

  switch (instruction.op) {
    case Op::copy:
    case Op::watch:
    case Op::cat:
      return for_rows([&](std::uint32_t row, Out out) {
        float* to = out.data();
        for (const Operand& part : operands) to = std::copy_n(read(part, row), part.width, to);
      });
    case Op::full:
      return for_rows([&](std::uint32_t row, Out out) { fill_row(data(row), out); });
    case Op::expand:
      return for_rows([&](std::uint32_t row, Out out) {
        expand_row(instruction.attributes, read(operands[0], row), out);
      });
    case Op::take_strided:
    case Op::add_strided:
      return for_rows([&](std::uint32_t row, Out out) {
        stride_row(instruction, data(row), read(operands[0], row), out);
      });
    case Op::gather:
    case Op::scatter:
      return for_rows([&](std::uint32_t row, Out out) {
        const std::span indices(elements<Index>(read(operands[1], row)),
                                operands[1].width / floats_per_element(DType::int64));
        if (const auto bad = index_row(instruction, read(operands[0], row), indices, out)) {
          throw bad_index(code_, id, row, *bad);
        }
      });
    case Op::dropout_mask:
      return for_rows([&](std::uint32_t row, Out out) { draw_dropout_mask(data(row), out); });
    case Op::sum:
    case Op::largest:
      return for_rows([&](std::uint32_t row, Out out) {
        scratch.pointers.clear();
        for (const Ref& term : code_.list(operands[0], row)) {
          scratch.pointers.push_back(address(term, block));
        }
        const DType dtype = instruction.attributes.dtype;
        if (instruction.op == Op::sum && !is_wide(dtype)) {
          return kernels_.sum(scratch.pointers, out);
        }
        fold_plain_list(instruction.op, dtype, scratch.pointers, out);
      });
    default:
      return run_arithmetic(id, block);
  }
}

void StepRunner::run_arithmetic(ValueId id, const Block& block) const {
  const Instruction& instruction = code_[id];
  const auto operands = code_.operands(id);
  std::array<float*, kMostProgramRows> out;
  std::array<std::array<const float*, kMostProgramRows>, 3> in;
  const auto input = [&](std::size_t i) { return i < operands.size() ? in[i].data() : nullptr; };
  RowTask task{instruction.op, block.rows.size(), operands[0].width,
               out.data(),     input(0),          input(1),
               input(2),       nullptr,           instruction.attributes};
  if (info(task.op).data_words > 0) {
    task.data = &code_.words[instruction.first_word + block.rows.first];
  }

  // Rows that lie end to end are one long row, with one tail instead of many.
  Block resolved = block;
  if (info(task.op).form == Form::elementwise &&
      std::ranges::all_of(operands, [&](const Operand& x) { return contiguous(x); })) {
    task.width *= std::exchange(task.rows, 1);
    resolved.rows.last = block.rows.first + 1;
  }
  for (std::size_t i = 0; i < operands.size(); ++i) resolve(operands[i], resolved, in[i].data());
  if (task.op == Op::accumulate) {
    const Gradient& gradient = bindings_[id].parameter->gradient;
    const std::uint32_t* targets = &code_.words[instruction.first_word + block.rows.first];
    for (std::size_t row = 0; row < task.rows; ++row) out[row] = gradient.row(targets[row]);
  } else {
    resolve(code_.whole(id), resolved, out.data());
  }
  const DType dtype = instruction.attributes.operand_dtype;
  if (!is_wide(dtype)) return kernels_.rows(task);
  if (dtype == DType::float64 && task.op == Op::matmul) return run_float64_products(task);
  run_plain_rows(task);
}

float* StepRunner::address(Ref ref, const Block& block) const {
  const Binding& binding = bindings_[ref.value];
  if (!binding.in_scratch) return binding.base + ref.row * binding.stride + ref.column;
  return block.scratch + binding.scratch_offset * block.capacity +
         (ref.row - block.rows.first) * binding.stride + ref.column;
}

bool StepRunner::contiguous(const Operand& operand) const {
  return operand.kind == Operand::Kind::view &&
         bindings_[operand.first.value].stride == operand.width;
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
      operand.kind == Operand::Kind::view ? bindings_[operand.first.value].stride : 0;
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

}  // namespace copse::detail
