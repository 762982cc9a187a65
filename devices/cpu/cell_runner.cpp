#include "devices/cpu/cell_runner.h"

#include <array>
#include <stdexcept>

#include "devices/cpu/portable/moves.h"

namespace copse::detail::cpu {
namespace {

class CellRunner {
 public:
  CellRunner(const Kernels& kernels, const Code& code, const Addresses& addresses, ValueId id,
             const Block& block, float* scratch)
      : kernels_(kernels),
        addresses_(addresses),
        block_(block),
        program_(*code[id].attributes.cell),
        operands_(code.operands(id)),
        data_(code.data(id, block.rows.first).data()),
        data_step_(code[id].shares_data ? 0 : program_.data_words),
        scratch_(scratch),
        result_{addresses.of(code.whole(id), block), program_.width} {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      given_[i] = addresses.evenly_spaced(operands_[i], block);
    }
  }

  void run() {
    for (const CellStep& step : program_.steps) run(step);
  }

 private:
  [[gnu::always_inline]] SpacedRows locate(const CellPlace& place) const {
    if (place.in == CellPlace::In::scratch) {
      return {scratch_ + place.index * block_.scratch.capacity + place.column, place.stride};
    }
    const SpacedRows& rows = place.in == CellPlace::In::result ? result_ : given_[place.index];
    return {rows.first == nullptr ? nullptr : rows.first + place.column, rows.stride};
  }

  template <class Float>
  [[gnu::always_inline]] static void list(SpacedRows rows, std::size_t count, Float** pointers) {
    for (std::size_t i = 0; i < count; ++i) pointers[i] = rows.first + i * rows.stride;
  }

  [[gnu::always_inline]] void run(const CellStep& step) {
    RowTask task{.rows = block_.rows.size(),
                 .width = step.operand_width,
                 .out = out_.data(),
                 .a = in_[0].data(),
                 .b = step.operand_count > 1 ? in_[1].data() : nullptr,
                 .c = step.operand_count > 2 ? in_[2].data() : nullptr,
                 .dims = step.dims,
                 .dtype = step.dtype,
                 .operand_dtype = step.operand_dtype};
    const OpInfo& op = info(step.op);
    if (op.data_words > 0) {
      task.data = (step.has_constants ? program_.constants.data() : data_) + step.first_word;
      task.data_step = step.has_constants ? 0 : data_step_;
    }

    const SpacedRows out = locate(step.out);
    std::array<SpacedRows, 3> in;
    bool end_to_end =
        op.form == Form::elementwise && task.data_step == 0 && out.stride == step.width;
    for (std::size_t i = 0; i < step.operand_count; ++i) {
      in[i] = locate(step.in[i]);
      end_to_end = end_to_end && in[i].stride == step.width && in[i].first != nullptr;
    }
    if (end_to_end) task.width *= std::exchange(task.rows, 1);
    list(out, task.rows, out_.data());
    for (std::size_t i = 0; i < step.operand_count; ++i) {
      if (in[i].first != nullptr) {
        list(in[i], task.rows, in_[i].data());
      } else {
        const Operand& listed = operands_[step.in[i].index];
        addresses_.list(listed.columns(step.in[i].column, step.operand_width), block_,
                        in_[i].data());
      }
    }
    compute(op.computation, task);
  }

  [[gnu::always_inline]] void compute(const Computation& computation, const RowTask& task) const {
    if (computation.kind == KernelKind::map) return kernels_.map(computation.element, task);
    if (computation.kind == KernelKind::runs) return kernels_.runs(computation.run, task);
    if (computation.kind == KernelKind::copy) return kernels_.copy(task);
    if (computation.kind == KernelKind::expand) return kernels_.expand(task);
    if (computation.kind == KernelKind::where) return kernels_.where(task);
    if (computation.kind == KernelKind::convert) return kernels_.convert(task);
    if (computation.kind != KernelKind::fill) {
      throw std::logic_error("faulty IR: a cell has an op that it cannot run");
    }
    for (std::size_t row = 0; row < task.rows; ++row) {
      fill_row(task.data_of(row), {task.out[row], task.width});
    }
  }

  const Kernels& kernels_;
  const Addresses& addresses_;
  const Block& block_;
  const CellProgram& program_;
  const std::span<const Operand> operands_;
  const std::uint32_t* const data_;
  const std::size_t data_step_;
  float* const scratch_;
  const SpacedRows result_;
  std::array<SpacedRows, CellProgram::kMostOperands> given_;
  BlockPointers<float> out_;
  std::array<BlockPointers<const float>, 3> in_;
};

}  // namespace

void run_cell(const Kernels& kernels, const Code& code, const Addresses& addresses, ValueId id,
              const Block& block, float* scratch) {
  CellRunner(kernels, code, addresses, id, block, scratch).run();
}

}  // namespace copse::detail::cpu
