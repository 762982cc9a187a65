#include "devices/cuda/lowering/program_builder.h"

#include <algorithm>
#include <bit>

#include "runtime/ir/strides.h"
#include "runtime/support/fail.h"

namespace copse::detail::cuda {
namespace {

constexpr std::size_t kThreads = Launch::kMostThreads;
constexpr std::size_t kWarp = 32;

std::uint8_t bits_for(std::size_t count) {
  return static_cast<std::uint8_t>(std::countr_zero(std::bit_ceil(count)));
}

/// How many threads should share a sum of neighbouring terms.
std::size_t lanes_for_run(std::size_t terms) { return terms <= 16 ? 1 : terms / 4; }

bool writes_by_element(Op op) {
  return info(op).form == Form::elementwise || info(op).form == Form::list || op == Op::full ||
         op == Op::dropout_mask || op == Op::expand || op == Op::take_strided || op == Op::gather;
}

bool reads_by_element(Op op) {
  return info(op).form == Form::elementwise || op == Op::cat || op == Op::accumulate;
}

/// Whether an instruction's item i needs only item i of those that it shares a step with.
bool stays_in_column(const Code& code, ValueId id, std::span<const Placement> step) {
  return std::ranges::all_of(code.operands(id), [&](const Operand& operand) {
    const ValueId source = operand.first.value;
    if (operand.kind != Operand::Kind::view ||
        !std::ranges::binary_search(step, source, {}, &Placement::value)) {
      return true;
    }
    return operand.first.column == 0 && reads_by_element(code[id].op) &&
           writes_by_element(code[source].op) && !is_wide(code[source].attributes.dtype) &&
           !is_wide(code[id].attributes.operand_dtype);
  });
}

}  // namespace

void ProgramBuilder::begin(std::uint32_t rows) {
  rows_ = rows;
  rows_whole_ = false;
  tasks_.clear();
}

void ProgramBuilder::add_copy(Rows to, Rows from, std::uint32_t floats) {
  add({.op = Op::copy, .out = to, .in = {from, from}}, floats);
}

void ProgramBuilder::add_zeros(Rows to, std::uint32_t floats) {
  add({.op = Op::full, .out = to}, floats);
}

void ProgramBuilder::add_step(const Code& code, std::span<const Placement> placements) {
  for (const Placement& placement : placements) {
    add_instruction(code, placement.value);
    rows_whole_ = rows_whole_ || !stays_in_column(code, placement.value, placements);
  }
}

void ProgramBuilder::add_instruction(const Code& code, ValueId id) {
  const Instruction& instruction = code[id];
  const auto operands = code.operands(id);
  const Attributes& attributes = instruction.attributes;
  const Dims& dims = attributes.dims;
  const Op op = instruction.op;
  if (op == Op::accumulate) {
    const Rows gradient = locator_.gradient_rows(id);
    return add(
        {.op = Op::add, .out = gradient, .in = {gradient, locator_.rows(operands[0], rows_)}},
        instruction.width);
  }
  Rows out = locator_.result(id);
  if (op == Op::copy || op == Op::watch || op == Op::cat) {
    for (const Operand& part : operands) {
      add_copy(out, locator_.rows(part, rows_), part.width);
      out = out.from(part.width);
    }
    return;
  }

  Task task{op, attributes.dtype, attributes.operand_dtype};
  task.value = id;
  task.dims = dims;
  task.out = out;
  for (std::size_t i = 0; i < operands.size(); ++i) task.in[i] = locator_.rows(operands[i], rows_);
  if (operands.size() == 1) task.in[1] = task.in[0];
  if (const std::size_t words = std::size_t{rows_} * info(op).data_words; words > 0) {
    task.data = upload_.add(std::span(code.words).subspan(instruction.first_word, words));
  }
  if (op == Op::gather || op == Op::scatter) {
    task.shared_indices = operands[1].width == dims.count * floats_per_element(DType::int64);
  }
  if (op == Op::scatter || op == Op::add_strided) {
    add_zeros(out, instruction.width);
    rows_whole_ = true;
  }

  if (op == Op::full) return add(task, instruction.width);
  if (op == Op::add_strided) return add_strided_sums(task, code, id);
  if (op == Op::scatter) {
    return add(task, std::size_t{dims.m} * dims.n, std::min(dims.count / kWarp, kWarp));
  }
  if (info(op).form == Form::list) return add_list(task, code, id);
  if (writes_by_element(op) || op == Op::matmul) {
    return add(task, instruction.width / floats_per_element(attributes.dtype));
  }
  task.lanes_adjacent = true;
  add(task, dims.m, lanes_for_run(dims.k));
}

void ProgramBuilder::add_list(Task task, const Code& code, ValueId id) {
  const auto ends = std::span(code.words).subspan(code.operands(id)[0].table, rows_ + 1);
  std::size_t longest = 0;
  starts_.assign(1, 0);
  for (const std::uint32_t end : ends.subspan(1)) {
    longest = std::max<std::size_t>(longest, end - ends[0] - starts_.back());
    starts_.push_back(end - ends[0]);
  }
  task.data = upload_.add<std::uint32_t>(starts_);

  // Lanes cost every row, so one long list among short ones must be much longer to earn them. They
  // leave enough neighbouring items to read whole sectors of memory.
  constexpr std::size_t kTermsPerLane = 16, kLongestPerLane = 256, kNeighbours = 16;
  const std::size_t items = code[id].width / floats_per_element(task.dtype);
  const std::size_t wanted =
      std::max(starts_.back() / rows_ / kTermsPerLane, longest / kLongestPerLane);
  add(task, items, std::min(wanted, kThreads / std::min(std::bit_ceil(items), kNeighbours)));
}

void ProgramBuilder::add_strided_sums(Task task, const Code& code, ValueId id) {
  std::uint32_t reached = 0;
  std::uint32_t visits = 0;
  for (std::size_t row = 0; row < rows_; ++row) {
    const Strides strides =
        Strides::from(&code.words[code[id].first_word + row * info(task.op).data_words]);
    if (strides.size() == 0) continue;
    reached = std::max(reached, strides.reached());
    visits = std::max(visits, strides.visits());
  }
  add(task, reached, lanes_for_run(visits));
}

void ProgramBuilder::add(Task task, std::size_t items, std::size_t lanes) {
  constexpr std::size_t kMostItems = std::size_t{1} << 31U;  // So that no thread's count wraps.
  if (items > kMostItems) fail("cuda", "a tensor takes over 8 GiB");
  if (items == 0) return;
  task.items = narrow(items);
  task.lane_bits = bits_for(std::min(lanes, kThreads));
  tasks_.push_back(task);
}

std::optional<Launch> ProgramBuilder::finish(std::size_t scratch_width, Workroom& room,
                                             Address refusal) {
  if (tasks_.empty()) return std::nullopt;
  std::size_t per_row = 1;  // The threads that a row can keep busy.
  for (const Task& task : tasks_) {
    per_row = std::max(
        per_row, std::min(std::bit_ceil<std::size_t>(task.items) << task.lane_bits, kThreads));
  }
  constexpr std::size_t kSharedFloats =
      (Launch::kMostSharedBytes - scratch_start(kThreads)) / sizeof(float);
  const bool spills = scratch_width > kSharedFloats;
  std::size_t rows_per_block = std::min<std::size_t>(kThreads / per_row, rows_);
  if (!spills && scratch_width > 0) {
    rows_per_block = std::min(rows_per_block, kSharedFloats / scratch_width);
  }
  const auto threads = narrow(std::max(std::bit_ceil(per_row * rows_per_block), kWarp));

  Program program{.task_count = narrow(tasks_.size()),
                  .rows = rows_,
                  .rows_per_block = narrow(rows_per_block),
                  .scratch_width = scratch_width,
                  .spill = spills ? room.take(rows_ * scratch_width) : 0,
                  .refusal = refusal};
  share_items(program, threads);
  for (Task& task : tasks_) {
    task.item_bits =
        bits_for(std::min({task.items, program.items_per_part, threads >> task.lane_bits}));
  }
  const Address description = upload_.add_one(program);
  upload_.add<Task>(tasks_);
  const std::size_t scratch_floats = spills ? 0 : rows_per_block * scratch_width;
  return Launch{std::ranges::all_of(tasks_, is_lean) ? Kernel::lean_program : Kernel::full_program,
                narrow(divide_up(rows_, rows_per_block) * program.parts), threads,
                narrow(scratch_start(threads) + scratch_floats * sizeof(float)), description};
}

// Few rows would leave most of the GPU idle, so they are cut across if they can be.
void ProgramBuilder::share_items(Program& program, std::uint32_t threads) const {
  constexpr std::size_t kEnoughBlocks = 1024;
  std::uint32_t items = 0;
  std::uint32_t at_once = threads;
  for (const Task& task : tasks_) {
    items = std::max(items, task.items);
    at_once = std::min(at_once, threads >> task.lane_bits);
  }
  const std::size_t tiles = divide_up(program.rows, program.rows_per_block);
  const std::size_t most_parts = rows_whole_ ? 1 : divide_up(kEnoughBlocks, tiles);
  program.items_per_part = narrow(round_up(divide_up(items, most_parts), at_once));
  program.parts = narrow(divide_up(items, program.items_per_part));
}

}  // namespace copse::detail::cuda
