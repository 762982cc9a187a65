#include "devices/cuda/lowering/lowering.h"

#include <algorithm>

#include "runtime/ir/views.h"

namespace copse::detail::cuda {
namespace {

std::size_t width_of(std::span<const Operand> parts) {
  std::size_t width = 0;
  for (const Operand& part : parts) width += part.width;
  return width;
}

/// `c = a b` for row-major matrices. cuBLAS is column-major and so sees each one transposed, which
/// is why it is asked for `b a`.
Gemm row_major(std::int64_t m, std::int64_t k, std::int64_t n, const Gemm::Matrix& a,
               const Gemm::Matrix& b, const Gemm::Matrix& c) {
  return {.m = n, .n = m, .k = k, .a = b, .b = a, .c = c};
}

}  // namespace

void Lowering::begin(const Executable& executable) {
  inputs_ = executable.bindings.inputs;
  code_ = &executable.code;
  plan_ = &executable.plan;
  error_ = upload_.add_one(IndexError{});
  error_check_due_ = false;
  host_floats_ = 0;
  commands_.clear();
  starts_.assign(1, 0);
}

std::size_t Lowering::add_step(const Step& step, Address staging) {
  const ValueId leader = plan_->leader(step);
  // Neither a gradient nor the user's code may be given what came of a bad index.
  const auto accumulates = [](const Placement& p) { return p.storage == Storage::none; };
  if (error_check_due_ && (step.kind == StepKind::custom ||
                           std::ranges::any_of(plan_->placements_of(step), accumulates))) {
    commands_.emplace_back(ErrorCheck{error_});
    error_check_due_ = false;
  }

  staging_ = {staging};
  program_.begin(step.rows);
  switch (step.kind) {
    case StepKind::program:
      add_program(step);
      break;
    case StepKind::linear:
      add_linear(step);
      break;
    case StepKind::outer_product:
      add_outer_product(leader);
      break;
    case StepKind::matmul: {  // cuBLAS takes neither integers nor empty matrices.
      const bool suits_cublas = step.flops > 0 && (*code_)[leader].attributes.dtype != DType::int64;
      suits_cublas ? add_matmul(leader) : add_program(step);
      break;
    }
    case StepKind::custom:
      add_host_call(leader);
      break;
  }
  starts_.push_back(commands_.size());
  return staging_.used;
}

std::optional<ErrorCheck> Lowering::last_error_check() const {
  return error_check_due_ ? std::optional(ErrorCheck{error_}) : std::nullopt;
}

void Lowering::add_program(const Step& step) {
  for (const Placement& placement : plan_->placements_of(step)) {
    if (has_trait((*code_)[placement.value].op, kRefuses) &&
        !has_valid_constant_indices(placement.value)) {
      error_check_due_ = true;
    }
  }
  program_.add_step(*code_, plan_->placements_of(step));
  launch_program(step.scratch_width);
}

void Lowering::add_linear(const Step& step) {
  const Code& code = *code_;
  const LinearView first(code, plan_->leader(step));
  const std::int64_t depth = first.depth;
  const Matrix input = matrix_of(first.inputs, step.rows);
  for (const auto& [id, storage, offset] : plan_->placements_of(step)) {
    if (const Operand* bias = LinearView(code, id).bias) {
      program_.add_copy(locator_.result(id), locator_.rows(*bias, step.rows), code[id].width);
    } else if (depth == 0) {
      program_.add_zeros(locator_.result(id), code[id].width);
    }
  }
  launch_program();

  for (const auto& [id, storage, offset] : plan_->placements_of(step)) {
    const std::int64_t width = code[id].width;
    if (depth == 0 || width == 0) continue;
    const LinearView linear(code, id);
    const bool stored_transposed = !linear.transposed;  // The product needs `[depth, width]`.
    Gemm gemm =
        row_major(step.rows, depth, width, {input.first, input.stride},
                  {locator_.weight(id), stored_transposed ? depth : width, 0, stored_transposed},
                  {locator_.address(id), width});
    gemm.accumulates = linear.bias != nullptr;
    commands_.emplace_back(gemm);
  }
}

void Lowering::add_outer_product(ValueId id) {
  const OuterProductView outer(*code_, id);
  const std::uint32_t rows = (*code_)[id].rows;
  const Matrix upstream = matrix_of({&outer.left, 1}, rows);
  const Matrix input = matrix_of(outer.right, rows);
  launch_program();
  const auto columns = static_cast<std::int64_t>(width_of(outer.right));
  Gemm gemm = row_major(outer.left.width, rows, columns, {upstream.first, upstream.stride, 0, true},
                        {input.first, input.stride}, {locator_.gradient(id), columns});
  gemm.accumulates = true;
  commands_.emplace_back(gemm);
}

void Lowering::add_matmul(ValueId id) {
  const Instruction& instruction = (*code_)[id];
  const ProductDims dims = instruction.attributes.dims.product();
  const DType dtype = instruction.attributes.dtype;
  // A strided batch needs all the matrices of all rows to be equally far apart. Others are packed.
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
  commands_.emplace_back(HostCall{id, staging_.base, staging_.used, locator_.address(id)});
  const std::size_t result = std::size_t{(*code_)[id].rows} * (*code_)[id].width;
  host_floats_ = std::max(host_floats_, staging_.used + result);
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
  const Address first = staging_.take(rows * stride);
  Rows to{first, narrow(stride)};
  for (const Operand& part : parts) {
    program_.add_copy(to, locator_.rows(part, rows), part.width);
    to = to.from(part.width);
  }
  return {first, static_cast<std::int64_t>(stride)};
}

void Lowering::launch_program(std::size_t scratch_width) {
  if (const auto launch = program_.finish(scratch_width, error_)) {
    commands_.emplace_back(*launch);
  }
}

// Indices that are inputs can be checked here on the host, which saves waiting for the GPU.
bool Lowering::has_valid_constant_indices(ValueId id) const {
  const IndexingView indexing(*code_, id);
  for (std::uint32_t row = 0; row < (*code_)[id].rows; ++row) {
    const Ref ref = code_->ref(indexing.indices, row);
    if ((*code_)[ref.value].op != Op::input) return false;
    const std::span indices(elements<Index>(inputs_.data() + ref.row + ref.column),
                            indexing.index_count);
    if (!std::ranges::all_of(indices, [&](Index i) { return indexing.is_valid(i); })) return false;
  }
  return true;
}

}  // namespace copse::detail::cuda
