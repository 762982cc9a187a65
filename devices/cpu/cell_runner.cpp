#include "devices/cpu/cell_runner.h"

#include "devices/cpu/prefetch.h"
#include "devices/cpu/row_kernel.h"

namespace copse::detail::cpu {
namespace {

/// Writes the address of each row of each of the program's places, one place after another.
void list_places(const Code& code, const Addresses& addresses, ValueId id, const Block& block,
                 float** next) {
  const CellProgram& program = *code[id].attributes.cell;
  const std::size_t rows = block.rows.size(), capacity = block.scratch.capacity;
  float* const scratch =
      block.scratch.floats + (block.scratch.width - program.scratch_width) * capacity;
  float* const result = addresses.of(Ref{id, narrow(block.rows.first), 0}, block);
  const Operand* const operands = code.operands(id).data();
  for (const CellPlace& place : program.places) {
    switch (place.in) {
      case CellPlace::In::operand:
        addresses.list(operands[place.index].columns(place.column, 0), block, next);
        break;
      case CellPlace::In::result:
        list_spaced(result + place.column, program.width, rows, next);
        break;
      case CellPlace::In::scratch:
        list_spaced(scratch + place.index * capacity + place.column, place.stride, rows, next);
    }
    next += rows;
  }
}

// Each op of a cell reads or writes a short piece of each row, which the processor's own
// prefetching follows badly. So this asks for whole rows first, and their misses overlap.
void prefetch_rows(const Code& code, const Addresses& addresses, ValueId id, const Block& block) {
  BlockPointers<const float> rows;
  for (const Operand& operand : code.operands(id)) {
    if (operand.kind == Operand::Kind::repeat || addresses.is_within_step(operand)) continue;
    addresses.list(operand, block, rows.data());
    for (std::size_t i = 0; i < block.rows.size(); ++i) prefetch_floats(rows[i], operand.width);
  }
  if (const Operand result = code.whole(id); !addresses.is_within_step(result)) {
    prefetch_floats(addresses.of(result, block), block.rows.size() * result.width);
  }
}

}  // namespace

void run_cell(const Kernels& kernels, const Code& code, const Addresses& addresses, ValueId id,
              const Block& block, FlatArray<float*>& pointers) {
  const CellProgram& program = *code[id].attributes.cell;
  const std::size_t rows = block.rows.size();
  if (rows > 1 && program.width > 2 * kFloatsPerLine) prefetch_rows(code, addresses, id, block);
  pointers.clear();
  float** const places = pointers.extend(program.places.size() * rows);
  list_places(code, addresses, id, block, places);

  for (const CellStep& step : program.steps) {
    const auto input = [&](std::size_t i) {
      return i < step.operand_count ? places + step.in[i] * rows : nullptr;
    };
    RowTask task{.rows = rows,
                 .width = step.operand_width,
                 .out = places + step.out * rows,
                 .a = places + step.in[0] * rows,
                 .b = input(1),
                 .c = input(2),
                 .dims = step.dims,
                 .dtype = step.dtype,
                 .operand_dtype = step.operand_dtype};
    const OpInfo& op = info(step.op);
    if (step.has_constants) {
      task.data = &program.constants[step.first_word];
    } else if (op.data_words > 0) {
      task.data = &code.data(id, block.rows.first)[step.first_word];
      task.data_step = code[id].shares_data ? 0 : program.data_words;
    }
    if (step.is_dense && task.data_step == 0) task.width *= std::exchange(task.rows, 1);
    run_row_kernel(kernels, op.computation, task);
  }
}

}  // namespace copse::detail::cpu
