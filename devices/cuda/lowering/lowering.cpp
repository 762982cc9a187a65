#include "devices/cuda/lowering/lowering.h"

#include <algorithm>

namespace copse::detail::cuda {
namespace {

std::size_t width_of(std::span<const Operand> parts) {
  std::size_t width = 0;
  for (const Operand& part : parts) width += part.width;
  return width;
}

/// `c = a b` for row-major matrices. To cuBLAS each is its own transpose, so it is asked for `b a`.
Gemm row_major(std::int64_t m, std::int64_t k, std::int64_t n, const Gemm::Matrix& a,
               const Gemm::Matrix& b, const Gemm::Matrix& c) {
  return {.m = n, .n = m, .k = k, .a = b, .b = a, .c = c};
}

}  // namespace

void Lowering::begin(const Tape& tape, const Code& code, const Plan& plan) {
  tape_ = &tape;
  code_ = &code;
  plan_ = &plan;
  refusal_ = upload_.add_one(Refusal{});
  verdict_due_ = false;
  commands_.clear();
  starts_.assign(1, 0);
}

std::size_t Lowering::add_step(const Step& step, Address workroom) {
  const ValueId leader = plan_->leader(step);
  const Instruction& instruction = (*code_)[leader];
  const bool is_custom = info(instruction.op).form == Form::opaque;
  // Neither a gradient nor the user's code may get what came of a bad index.
  const auto accumulates = [](const Placement& p) { return p.storage == Storage::none; };
  if (verdict_due_ && (is_custom || std::ranges::any_of(plan_->placements_of(step), accumulates))) {
    commands_.emplace_back(Verdict{refusal_});
    verdict_due_ = false;
  }

  room_ = {workroom};
  program_.begin(step.rows);
  if (is_custom) {
    add_host_call(leader);
  } else if (is_linear(instruction.op)) {
    add_linear(step);
  } else if (instruction.op == Op::accumulate_outer) {
    add_outer_product(leader);
  } else if (instruction.op == Op::matmul && step.flops > 0 &&
             instruction.attributes.dtype != DType::int64) {
    add_matmul(leader);
  } else {
    add_program(step);
  }
  starts_.push_back(commands_.size());
  return room_.used;
}

std::optional<Verdict> Lowering::last_verdict() const {
  return verdict_due_ ? std::optional(Verdict{refusal_}) : std::nullopt;
}

void Lowering::add_program(const Step& step) {
  for (const Placement& placement : plan_->placements_of(step)) {
    if (can_refuse((*code_)[placement.value].op) && !has_valid_constant_indices(placement.value)) {
      verdict_due_ = true;
    }
  }
  program_.add_step(*code_, plan_->placements_of(step));
  launch_program(step.scratch_width);
}

void Lowering::add_linear(const Step& step) {
  const Code& code = *code_;
  const ValueId leader = plan_->leader(step);
  const auto parts =
      code.operands(leader).first(code[leader].operand_count - (code[leader].has_bias ? 1 : 0));
  const std::int64_t depth = code[leader].attributes.dims.k;
  const Matrix input = matrix_of(parts, step.rows);
  for (const auto& [id, storage, offset] : plan_->placements_of(step)) {
    if (code[id].has_bias) {
      program_.add_copy(locator_.result(id), locator_.rows(code.operands(id).back(), step.rows),
                        code[id].width);
    } else if (depth == 0) {
      program_.add_zeros(locator_.result(id), code[id].width);
    }
  }
  launch_program();

  for (const auto& [id, storage, offset] : plan_->placements_of(step)) {
    const std::int64_t width = code[id].width;
    if (depth == 0 || width == 0) continue;
    const bool stored_transposed = code[id].op == Op::linear;
    Gemm gemm =
        row_major(step.rows, depth, width, {input.first, input.stride},
                  {locator_.weight(id), stored_transposed ? depth : width, 0, stored_transposed},
                  {locator_.address(id), width});
    gemm.accumulates = code[id].has_bias;
    commands_.emplace_back(gemm);
  }
}

void Lowering::add_outer_product(ValueId id) {
  const auto operands = code_->operands(id);
  const std::uint32_t rows = (*code_)[id].rows;
  const Matrix upstream = matrix_of(operands.first(1), rows);
  const Matrix input = matrix_of(operands.subspan(1), rows);
  launch_program();
  const auto columns = static_cast<std::int64_t>(width_of(operands.subspan(1)));
  Gemm gemm =
      row_major(operands[0].width, rows, columns, {upstream.first, upstream.stride, 0, true},
                {input.first, input.stride}, {locator_.gradient(id), columns});
  gemm.accumulates = true;
  commands_.emplace_back(gemm);
}

void Lowering::add_matmul(ValueId id) {
  const Instruction& instruction = (*code_)[id];
  const Dims& dims = instruction.attributes.dims;
  const DType dtype = instruction.attributes.dtype;
  // All the matrices of all rows must be equally far apart.
  const auto matrices = [&](const Operand& operand, std::int64_t leading) -> Gemm::Matrix {
    const std::int64_t size = operand.width / floats_per_element(dtype) / dims.count;
    if (operand.kind != Operand::Kind::gather) {
      const Rows rows = locator_.rows(operand, instruction.rows);
      if (dims.count == 1) return {rows.base, leading, rows.stride / floats_per_element(dtype)};
      if (instruction.rows == 1 || rows.stride == operand.width) return {rows.base, leading, size};
    }
    return {pack({&operand, 1}, instruction.rows, operand.width).first, leading, size};
  };
  const Gemm::Matrix left = matrices(code_->operands(id)[0], dims.k);
  const Gemm::Matrix right = matrices(code_->operands(id)[1], dims.n);
  launch_program();
  Gemm gemm = row_major(dims.m, dims.k, dims.n, left, right,
                        {locator_.address(id), dims.n, std::int64_t{dims.m} * dims.n});
  gemm.count = std::int64_t{instruction.rows} * dims.count;
  gemm.dtype = dtype;
  commands_.emplace_back(gemm);
}

void Lowering::add_host_call(ValueId id) {
  for (const Operand& operand : code_->operands(id)) {
    pack({&operand, 1}, (*code_)[id].rows, operand.width);
  }
  launch_program();
  commands_.emplace_back(HostCall{id, room_.base, room_.used, locator_.address(id)});
}

// The parts side by side: where they are if they form a matrix already, and otherwise packed.
Lowering::Matrix Lowering::matrix_of(std::span<const Operand> parts, std::uint32_t rows) {
  constexpr std::size_t kAlignment = 4;  // cuBLAS's best kernels read 16 bytes at a time.
  const std::size_t width = width_of(parts);
  if (parts.size() == 1 && parts[0].kind == Operand::Kind::view) {
    const Rows view = locator_.rows(parts[0], rows);
    if (view.stride >= width) return {view.base, view.stride};
  }
  return pack(parts, rows, round_up(width, kAlignment));
}

Lowering::Matrix Lowering::pack(std::span<const Operand> parts, std::uint32_t rows,
                                std::size_t stride) {
  const Address first = room_.take(rows * stride);
  Rows to{first, narrow(stride)};
  for (const Operand& part : parts) {
    program_.add_copy(to, locator_.rows(part, rows), part.width);
    to = to.from(part.width);
  }
  return {first, static_cast<std::int64_t>(stride)};
}

void Lowering::launch_program(std::size_t scratch_width) {
  if (const auto launch = program_.finish(scratch_width, room_, refusal_)) {
    commands_.emplace_back(*launch);
  }
}

// The host has those, so it need not wait to hear of them.
bool Lowering::has_valid_constant_indices(ValueId id) const {
  const Instruction& instruction = (*code_)[id];
  const Operand& operand = code_->operands(id)[1];
  const auto is_valid = [&](Index index) {
    return index >= 0 && index < instruction.attributes.dims.k;
  };
  for (std::uint32_t row = 0; row < instruction.rows; ++row) {
    const Ref ref = code_->ref(operand, row);
    if ((*code_)[ref.value].op != Op::input) return false;
    const std::span indices(elements<Index>(tape_->inputs().data() + ref.row + ref.column),
                            operand.width / floats_per_element(DType::int64));
    if (!std::ranges::all_of(indices, is_valid)) return false;
  }
  return true;
}

}  // namespace copse::detail::cuda
