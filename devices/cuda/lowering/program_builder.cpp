#include "devices/cuda/lowering/program_builder.h"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "devices/cuda/lowering/chains.h"
#include "runtime/ir/long_sums.h"
#include "runtime/ir/views.h"
#include "runtime/support/fail.h"

namespace copse::detail::cuda {
namespace {

constexpr std::size_t kThreads = Launch::kMostThreads;

std::uint8_t bits_for(std::size_t count) {
  return static_cast<std::uint8_t>(std::countr_zero(std::bit_ceil(count)));
}

/// How many threads, or groups of lanes, so many of a task's items can keep busy.
std::size_t thread_groups(const Task& task, std::size_t items) {
  return task.chain_length > 0 ? divide_up(items, Chain::kItemsPerWarp) * kWarp : items;
}

/// How many threads should share a sum of neighbouring terms.
std::size_t lanes_for_run(std::size_t terms) { return terms <= 16 ? 1 : terms / 4; }

/// Whether the thread that has item i of an op writes element i of its result, and no other.
bool writes_by_element(Op op) {
  using enum KernelKind;
  const KernelKind kind = kernel_kind(op);
  return info(op).form == Form::elementwise || info(op).form == Form::list || kind == fill ||
         kind == dropout_mask || kind == expand || kind == take_strided || kind == gather;
}

/// Likewise for the operands that it reads.
bool reads_by_element(Op op) {
  return info(op).form == Form::elementwise || kernel_kind(op) == KernelKind::copy ||
         kernel_kind(op) == KernelKind::accumulate;
}

/// Whether an instruction's item i needs only item i of the others in its step. If that holds for
/// all of them, a row can be shared among blocks, which cannot wait for each other.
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

/// The dims of one row of an instruction, with so many items.
RowSize size_of_row(const Code& code, ValueId id, std::uint32_t row, std::size_t items) {
  const KernelKind kind = kernel_kind(code[id].op);
  const bool has_indices = kind == KernelKind::gather || kind == KernelKind::scatter;
  return {.dims = code.dims(code[id], row),
          .items = narrow(items),
          .shared_indices = has_indices && IndexingView(code, id, row).shares_indices()};
}

/// Each extent is the largest that any of the instruction's rows has.
Dims largest_dims(const Code& code, const Instruction& instruction) {
  auto most = instruction.attributes.dims.words();
  for (std::uint32_t row = 0; instruction.first_dims != kNone && row < instruction.rows; ++row) {
    std::ranges::transform(most, code.dims(instruction, row).words(), most.begin(),
                           std::ranges::max);
  }
  return Dims(most.data());
}

}  // namespace

void ProgramBuilder::begin(std::uint32_t rows) {
  rows_ = rows;
  rows_whole_ = mixes_scratch_ = false;
  added_biases_ = 0;
  scratch_value_width_.reset();
  tasks_.clear();
}

void ProgramBuilder::add_copy(Rows to, Rows from, std::uint32_t floats, Factors written_as) {
  add({.computation = KernelKind::copy,
       .rounds = written_as.are_rounded(),
       .out = to,
       .in = {from}},
      floats);
}

void ProgramBuilder::add_zeros(Rows to, std::uint32_t floats) {
  add({.computation = KernelKind::fill, .out = to}, floats);
}

void ProgramBuilder::add_bias(Rows sums, Rows terms, std::uint32_t floats) {
  add({.computation = ElementFunction::add, .operand_count = 2, .out = sums, .in = {sums, terms}},
      floats);
  added_biases_ = tasks_.size();
  rows_whole_ = true;
}

void ProgramBuilder::add_deliveries(Rows from, Address starts, Address list, Address room,
                                    std::uint32_t widest, Factors written_as) {
  add({.computation = KernelKind::copy,
       .delivers = true,
       .rounds = written_as.are_rounded(),
       .data_step = 1,
       .data = starts,
       .out = {room},
       .in = {from, {list}}},
      widest);
  rows_whole_ = true;
}

void ProgramBuilder::add_step(const Code& code, std::span<const Placement> placements,
                              std::size_t scratch_width) {
  scratch_width_ = scratch_width;
  for (const Placement& placement : placements) {
    add_instruction(code, placement.value);
    rows_whole_ = rows_whole_ || !stays_in_column(code, placement.value, placements);
    if (placement.storage == Storage::scratch) note_scratch(code[placement.value].width);
  }
}

void ProgramBuilder::note_scratch(std::uint32_t width) {
  mixes_scratch_ = mixes_scratch_ || scratch_value_width_.value_or(width) != width;
  scratch_value_width_ = width;
}

void ProgramBuilder::add_cell(const Code& code, ValueId id) {
  const CellProgram& program = *code[id].attributes.cell;
  const Address data = program.data_words == 0 ? 0 : upload_.add(code.data(id));
  const Address constants =
      program.constants.empty() ? 0 : upload_.add<std::uint32_t>(program.constants);
  const auto rows_of = [&](const CellPlace& place, std::uint32_t width) -> Rows {
    if (place.in == CellPlace::In::operand) {
      return locator_.rows(code.operands(id)[place.index].columns(place.column, width), rows_);
    }
    if (place.in == CellPlace::In::result) return locator_.result(id).from(place.column);
    return {scratch_width_ - program.scratch_width + place.index + place.column, 0,
            Rows::Kind::scratch};
  };
  for (const CellStep& step : program.steps) {
    const Computation& computation = info(step.op).computation;
    const bool by_runs = computation.kind == KernelKind::runs;
    const bool shares_data = step.has_constants || code[id].shares_data;
    Task task{.computation = computation,
              .dtype = step.dtype,
              .operand_dtype = step.operand_dtype,
              .lanes_adjacent = by_runs,
              .data_step = static_cast<std::uint8_t>(shares_data ? 0 : program.data_words),
              .operand_count = step.operand_count,
              .size = {step.dims},
              .out = rows_of(program.places[step.out], step.width)};
    for (std::size_t i = 0; i < step.operand_count; ++i) {
      // The last operand of a cross-entropy's gradient is narrower than the first.
      const CellPlace& place = program.places[step.in[i]];
      const bool is_given = place.in == CellPlace::In::operand;
      const std::uint32_t rest = is_given ? program.operand_widths[place.index] - place.column : 0;
      task.in[i] = rows_of(place, std::min(rest, step.operand_width));
    }
    if (step.operand_count == 1) task.in[1] = task.in[0];
    if (info(step.op).data_words > 0) {
      task.data = advance(step.has_constants ? constants : data, step.first_word);
    }
    by_runs ? add(task, step.dims.count, lanes_for_run(step.dims.length)) : add(task, step.width);
  }
  rows_whole_ = rows_whole_ || !program.is_elementwise;
}

template <class SizeOf>
void ProgramBuilder::add_sized(Task task, const Instruction& instruction, const SizeOf& size_of,
                               std::size_t lanes) {
  if (!instruction.is_ragged()) {
    task.size = size_of(0);
    return add(task, task.size.items, lanes);
  }
  sizes_.clear();
  for (std::uint32_t row = 0; row < rows_; ++row) sizes_.push_back(size_of(row));
  task.row_sizes = upload_.add<RowSize>(sizes_);
  add(task, std::ranges::max(sizes_, {}, &RowSize::items).items, lanes);
}

void ProgramBuilder::add_elements(const Task& task, const Code& code, ValueId id, DType dtype,
                                  std::size_t lanes) {
  const auto size_of = [&](std::uint32_t row) {
    return size_of_row(code, id, row,
                       code.width(code[id].widths(), row) / floats_per_element(dtype));
  };
  add_sized(task, code[id], size_of, lanes);
}

void ProgramBuilder::add_instruction(const Code& code, ValueId id) {
  const Instruction& instruction = code[id];
  switch (kernel_kind(instruction.op)) {
    case KernelKind::copy:
      return add_copies(code, id);
    case KernelKind::fill:  // It copies bits, so its items are floats whatever the dtype.
      return add_elements(describe(code, id), code, id, DType::float32);
    case KernelKind::dropout_mask:
    case KernelKind::convert:
    case KernelKind::where:
    case KernelKind::map:
    case KernelKind::take_strided:
    case KernelKind::gather:
    case KernelKind::expand:
    case KernelKind::matmul:
      return add_elements(describe(code, id), code, id, instruction.attributes.dtype);
    case KernelKind::list_sum:
    case KernelKind::list_max:
      return add_list(code, id);
    case KernelKind::add_strided:
      return add_strided_sums(code, id);
    case KernelKind::scatter:
      return add_scatter(code, id);
    case KernelKind::runs:
      return add_runs(code, id);
    case KernelKind::cell:
      return add_cell(code, id);
    case KernelKind::accumulate: {
      const Rows gradient = locator_.gradient_rows(id);
      const Rows terms = locator_.rows(AccumulateView(code, id).terms, rows_);
      return add({.computation = ElementFunction::add,
                  .operand_count = 2,
                  .out = gradient,
                  .in = {gradient, terms}},
                 instruction.width);
    }
    case KernelKind::none:
    case KernelKind::linear:
    case KernelKind::outer_product:
    case KernelKind::custom:
      break;
  }
  throw std::logic_error("faulty IR: a program has an op that needs another kind of step");
}

void ProgramBuilder::add_copies(const Code& code, ValueId id) {
  const Rows out = locator_.result(id);
  std::vector<std::uint32_t> columns(code[id].is_ragged() ? rows_ : 1);
  for (const Operand& part : code.operands(id)) {
    const Task task{
        .computation = KernelKind::copy, .out = out, .in = {locator_.rows(part, rows_)}};
    add_sized(task, code[id], [&](std::uint32_t row) {
      const std::uint32_t floats = code.width(part.widths(), row);
      return RowSize{.items = floats, .column = std::exchange(columns[row], columns[row] + floats)};
    });
  }
}

// All of a task but how its work is shared among threads.
Task ProgramBuilder::describe(const Code& code, ValueId id) {
  const Instruction& instruction = code[id];
  const Attributes& attributes = instruction.attributes;
  Task task{
      .computation = info(instruction.op).computation,
      .dtype = attributes.dtype,
      .operand_dtype = attributes.operand_dtype,
      .orders = attributes.orders,
      .data_step = instruction.shares_data ? std::uint8_t{0} : info(instruction.op).data_words,
      .operand_count = static_cast<std::uint8_t>(instruction.operand_count),
      .value = id,
      .size = {largest_dims(code, instruction)},
      .out = locator_.result(id)};
  const auto operands = code.operands(id);
  for (std::size_t i = 0; i < operands.size(); ++i) task.in[i] = locator_.rows(operands[i], rows_);
  if (operands.size() == 1) task.in[1] = task.in[0];
  if (!code.data(id).empty()) task.data = upload_.add(code.data(id));
  return task;
}

void ProgramBuilder::add_runs(const Code& code, ValueId id) {
  Task task = describe(code, id);
  task.lanes_adjacent = true;
  const auto size_of = [&](std::uint32_t row) {
    return size_of_row(code, id, row, code.dims(code[id], row).runs().count);
  };
  add_sized(task, code[id], size_of, lanes_for_run(task.size.dims.runs().length));
}

void ProgramBuilder::add_list(const Code& code, ValueId id) {
  Task task = describe(code, id);
  std::size_t longest = 0;
  starts_.assign(1, 0);
  for (std::uint32_t row = 0; row < rows_; ++row) {
    const std::size_t terms = code.list(code.operands(id).front(), row).size();
    longest = std::max(longest, terms);
    starts_.push_back(narrow(starts_.back() + terms));
  }
  task.data = upload_.add<std::uint32_t>(starts_);
  task.data_step = 1;
  task.has_short_lists = longest <= kLongestChain;

  // All rows get the same number of lanes, and short lists leave theirs idle. So the number follows
  // the mean length, unless one list is far longer. Enough threads are left for neighbouring items
  // to read whole sectors of memory.
  constexpr std::size_t kTermsPerLane = 16, kLongestPerLane = 256, kNeighbours = 16;
  const std::size_t items = code[id].width / floats_per_element(task.dtype);
  const std::size_t wanted =
      std::max(starts_.back() / rows_ / kTermsPerLane, longest / kLongestPerLane);
  add_elements(task, code, id, task.dtype,
               std::min(wanted, kThreads / std::min(std::bit_ceil(items), kNeighbours)));
}

void ProgramBuilder::add_strided_sums(const Code& code, ValueId id) {
  std::uint32_t reached = 0;
  std::uint32_t visits = 0;
  for (std::size_t row = 0; row < rows_; ++row) {
    const Strides strides = Strides::from(code.data(id, row).data());
    if (strides.size() == 0) continue;
    reached = std::max(reached, strides.reached());
    visits = std::max(visits, strides.visits());
  }
  const Task task = describe(code, id);
  start_from_zero(task.out, code, id);
  add(task, reached, lanes_for_run(visits));
}

// Long sums are made in double precision in the staging buffer, and then rounded into the result.
void ProgramBuilder::add_scatter(const Code& code, ValueId id) {
  Task task = describe(code, id);
  const AxisDims largest = task.size.dims.axis();
  const Rows result = task.out;
  const std::uint32_t widening =
      has_long_sums(task.dtype, largest) ? floats_per_element(DType::float64) : 1;
  if (widening > 1) {
    task.dtype = DType::float64;
    task.out = {staging_.take(std::size_t{rows_} * code[id].width * widening),
                code[id].width * widening};
  }
  start_from_zero(task.out, code, id, widening);
  const auto lines = [&](std::uint32_t row) {
    const AxisDims dims = code.dims(code[id], row).axis();
    return size_of_row(code, id, row, std::size_t{dims.outer} * dims.inner);
  };
  add_sized(task, code[id], lines, std::min(largest.picked / kWarp, kWarp));
  if (widening == 1) return;
  add_elements({.computation = KernelKind::convert,
                .operand_dtype = DType::float64,
                .out = result,
                .in = {task.out}},
               code, id, DType::float32);
}

// For the kernels that add into their result. One block must then both clear a row and add to it.
void ProgramBuilder::start_from_zero(Rows sums, const Code& code, ValueId id,
                                     std::uint32_t widening) {
  add_sized({.computation = KernelKind::fill, .out = sums}, code[id], [&](std::uint32_t row) {
    return RowSize{.items = code.width(code[id].widths(), row) * widening};
  });
  rows_whole_ = true;
}

void ProgramBuilder::add(Task task, std::size_t items, std::size_t lanes) {
  constexpr std::size_t kMostItems = std::size_t{1} << 31U;  // So that no thread's count wraps.
  if (items > kMostItems) fail("cuda", "a tensor takes over 8 GiB");
  if (items == 0) return;
  task.size.items = narrow(items);
  if (task.row_sizes == 0) task.out = task.out.from(std::exchange(task.size.column, 0));
  task.lane_bits = bits_for(std::min(lanes, kThreads));
  tasks_.push_back(task);
}

// As many as a task can keep busy. With many rows, a bias and deliveries have no say: they are
// wider than the step's own tasks, whose threads they would leave idle.
std::size_t ProgramBuilder::threads_per_row() const {
  constexpr std::uint32_t kManyRows = 16;
  std::size_t most = 1;
  for (const Task& task : std::span(tasks_).subspan(rows_ < kManyRows ? 0 : added_biases_)) {
    if (task.delivers && rows_ >= kManyRows) continue;
    const std::size_t groups = thread_groups(task, task.size.items);
    most = std::max(most, std::min(std::bit_ceil(groups) << task.lane_bits, kThreads));
  }
  return most;
}

std::optional<Launch> ProgramBuilder::finish(std::size_t scratch_width, Address error) {
  if (tasks_.empty()) return std::nullopt;
  if (scratch_width > UINT32_MAX) {
    fail("cuda", "the values within one kernel take over 16 GiB a row");
  }
  link_chains(tasks_);
  const std::size_t per_row = threads_per_row();
  constexpr std::size_t kSharedFloats =
      (Launch::kMostSharedBytes - scratch_start(kThreads)) / sizeof(float);
  const bool spills = scratch_width > kSharedFloats;
  // Blocks that share a row would share its spilled scratch, where values of different widths may
  // overlap at other columns than their own.
  rows_whole_ = rows_whole_ || (spills && mixes_scratch_);
  std::size_t rows_per_block = std::min<std::size_t>(kThreads / per_row, rows_);
  if (!spills && scratch_width > 0) {
    rows_per_block = std::min(rows_per_block, kSharedFloats / scratch_width);
  }
  const auto threads =
      narrow(std::max<std::size_t>(std::bit_ceil(per_row * rows_per_block), kWarp));

  Program program{.task_count = narrow(tasks_.size()),
                  .rows = rows_,
                  .rows_per_block = narrow(rows_per_block),
                  .scratch_width = scratch_width,
                  .spill = spills ? staging_.take(rows_ * scratch_width) : 0,
                  .error = error};
  share_items(program, threads);
  for (Task& task : tasks_) {
    task.item_bits = bits_for(std::min<std::size_t>(
        thread_groups(task, std::min(task.size.items, program.items_per_part)),
        threads >> task.lane_bits));
  }
  const Address description = upload_.add_one(program);
  upload_.add<Task>(tasks_);
  const std::size_t scratch_floats = spills ? 0 : rows_per_block * scratch_width;
  const bool lean = std::ranges::all_of(tasks_, [](const Task& task) { return is_lean(task); });
  return Launch{lean ? Kernel::lean_program : Kernel::full_program,
                narrow(divide_up(rows_, rows_per_block) * program.parts), threads,
                narrow(scratch_start(threads) + scratch_floats * sizeof(float)), description};
}

// Few rows would leave most of the GPU idle. So unless a block needs whole rows, each row's items
// are shared among several blocks.
void ProgramBuilder::share_items(Program& program, std::uint32_t threads) const {
  constexpr std::size_t kEnoughBlocks = 1024;
  std::uint32_t items = 0;
  std::uint32_t at_once = threads * Chain::kItemsPerThread;
  for (const Task& task : tasks_) {
    items = std::max(items, task.size.items);
    if (task.chain_length == 0) at_once = std::min(at_once, threads >> task.lane_bits);
  }
  const std::size_t tiles = divide_up(program.rows, program.rows_per_block);
  const std::size_t most_parts = rows_whole_ ? 1 : divide_up(kEnoughBlocks, tiles);
  program.items_per_part = narrow(round_up(divide_up(items, most_parts), at_once));
  program.parts = narrow(divide_up(items, program.items_per_part));
}

}  // namespace copse::detail::cuda
