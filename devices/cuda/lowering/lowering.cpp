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

/// The product of some matrices of an `Op::matmul`, given where its operands and its result start.
Gemm product_of(ProductDims dims, const Attributes& attributes, std::array<Address, 3> starts) {
  const ProductOrders& orders = attributes.orders;
  const auto steps = orders.steps(dims);
  const auto matrix = [&](std::size_t i, MatrixOrder order) -> Gemm::Matrix {
    return {starts[i], order.transposed ? steps[i].column : steps[i].row, steps[i].matrix,
            order.transposed};
  };
  Gemm gemm = row_major(dims.m, dims.k, dims.n, matrix(0, orders.left), matrix(1, orders.right),
                        matrix(2, orders.result));
  gemm.count = dims.count;
  gemm.dtype = attributes.dtype;
  return gemm;
}

}  // namespace

void Lowering::begin(const Executable& executable, Address delivered) {
  inputs_ = executable.bindings.inputs;
  code_ = &executable.code;
  plan_ = &executable.plan;
  error_ = upload_.add_one(IndexError{});
  delivered_ = delivered;
  delivery_list_ = upload_.add(deliveries_.all());
  error_check_due_ = false;
  host_floats_ = 0;
  commands_.clear();
  starts_.assign(1, 0);
}

std::size_t Lowering::add_step(StepId id, Address staging) {
  const Step& step = plan_->steps[id];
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
      add_program(id);
      break;
    case StepKind::linear:
      add_linear(id);
      break;
    case StepKind::outer_product:
      add_outer_product(leader);
      break;
    case StepKind::matmul:
      add_matmul(id);
      break;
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

void Lowering::add_program(StepId id) {
  const Step& step = plan_->steps[id];
  for (const Placement& placement : plan_->placements_of(step)) {
    if (has_trait((*code_)[placement.value].op, kRefuses) &&
        !has_valid_constant_indices(placement.value)) {
      error_check_due_ = true;
    }
  }
  for (const LateBiases::Addition& addition : late_biases_.additions_by(id)) {
    const Operand& bias = *LinearView(*code_, addition.product).bias;
    program_.add_bias(locator_.result(addition.product), locator_.rows(bias, step.rows),
                      bias.width);
  }
  program_.add_step(*code_, plan_->placements_of(step), step.scratch_width);
  for (const Placement& placement : plan_->placements_of(step)) add_delivery(placement.value);
  launch_program(step.scratch_width);
}

void Lowering::add_delivery(ValueId id) {
  const auto starts = deliveries_.starts_of(id, (*code_)[id].rows);
  if (starts.empty()) return;
  const auto own = deliveries_.all().subspan(starts.front(), starts.back() - starts.front());
  program_.add_deliveries(locator_.result(id), upload_.add(starts), delivery_list_, delivered_,
                          std::ranges::max(own, {}, &Delivery::width).width, factors_);
}

void Lowering::add_linear(StepId step_id) {
  const Code& code = *code_;
  const Step& step = plan_->steps[step_id];
  const LinearView first(code, plan_->leader(step));
  const std::int64_t depth = first.depth;
  const std::optional<std::size_t> delivered = deliveries_.input_of(step_id);
  const Matrix input = delivered ? Matrix{advance(delivered_, *delivered),
                                          static_cast<std::int64_t>(factors_.stride(depth))}
                                 : matrix_of(first.inputs, step.rows);
  const auto starts_with_bias = [&](ValueId id) {
    return code[id].has_bias && !late_biases_.is_late(id);
  };
  for (const auto& [id, storage, offset] : plan_->placements_of(step)) {
    if (starts_with_bias(id)) {
      program_.add_copy(locator_.result(id), locator_.rows(*LinearView(code, id).bias, step.rows),
                        code[id].width);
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
    const std::int64_t row_width = stored_transposed ? depth : width;
    const Matrix weight = factors_.are_rounded()
                              ? Matrix{locator_.rounded_weight(id),
                                       static_cast<std::int64_t>(factors_.stride(row_width))}
                              : Matrix{locator_.weight(id), row_width};
    Gemm gemm = row_major(step.rows, depth, width, {input.first, input.stride},
                          {weight.first, weight.stride, 0, stored_transposed},
                          {locator_.address(id), width});
    gemm.dtype = factors_.dtype();
    gemm.accumulates = starts_with_bias(id);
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
  gemm.dtype = factors_.dtype();
  gemm.accumulates = true;
  commands_.emplace_back(gemm);
}

// cuBLAS takes neither integers nor empty matrices, and in one call only matrices of one size.
void Lowering::add_matmul(StepId step_id) {
  constexpr std::uint64_t kFlopsWorthOneCall = 1 << 24;
  const Step& step = plan_->steps[step_id];
  const ValueId id = plan_->leader(step);
  const Instruction& instruction = (*code_)[id];
  const auto [left, right, result] = instruction.attributes.orders;
  const Dims first = code_->dims(instruction, 0);
  bool suits_cublas = instruction.attributes.dtype != DType::int64, are_alike = true;
  std::uint64_t calls = 0;
  for (std::uint32_t row = 0; row < (instruction.is_ragged() ? step.rows : 1); ++row) {
    const Dims dims = code_->dims(instruction, row);
    suits_cublas = suits_cublas && std::ranges::min(dims.words()) > 0;
    are_alike = are_alike && dims.words() == first.words();
    calls += result.interleaved ? dims.product().count : 1;
  }
  const bool interleaves =
      first.product().count > 1 && (left.interleaved || right.interleaved || result.interleaved);
  if (suits_cublas && are_alike && !interleaves) return add_batch_of_products(id);
  if (suits_cublas && step.flops >= calls * kFlopsWorthOneCall) return add_each_product(id);
  add_program(step_id);
}

void Lowering::add_batch_of_products(ValueId id) {
  const Instruction& instruction = (*code_)[id];
  const Attributes& attributes = instruction.attributes;
  const ProductDims dims = code_->dims(instruction, 0).product();
  Gemm gemm = product_of(dims, attributes, {0, 0, locator_.address(id)});
  gemm.count *= instruction.rows;
  // A strided batch needs all the matrices of all rows to be equally far apart. Others are packed.
  const auto place = [&](const Operand& given, Gemm::Matrix& matrix) {
    const Operand operand = given.with(given.width);
    const Rows rows = locator_.rows(operand, instruction.rows);
    const bool is_even = dims.count == 1 || instruction.rows == 1 || rows.stride == operand.width;
    const bool stays = rows.kind == Rows::Kind::strided && is_even;
    matrix.first = stays ? rows.base : pack({&operand, 1}, instruction.rows, operand.width).first;
    const std::int64_t floats = stays && dims.count == 1 ? rows.stride : operand.width / dims.count;
    matrix.stride = floats / floats_per_element(attributes.dtype);
  };
  place(code_->operands(id)[0], gemm.b);
  place(code_->operands(id)[1], gemm.a);
  gemm.c.stride = std::int64_t{dims.m} * dims.n;
  launch_program();
  commands_.emplace_back(gemm);
}

void Lowering::add_each_product(ValueId id) {
  const Instruction& instruction = (*code_)[id];
  const Attributes& attributes = instruction.attributes;
  for (std::uint32_t row = 0; row < instruction.rows; ++row) {
    const auto start = [&](const Operand& operand) {
      return locator_.address(code_->ref(operand, row), code_->width(operand.widths(), row));
    };
    const auto operands = code_->operands(id);
    Gemm gemm = product_of(code_->dims(instruction, row).product(), attributes,
                           {start(operands[0]), start(operands[1]), start(code_->whole(id))});
    // The results of one batch must not lie between each other's rows.
    const std::int64_t calls =
        attributes.orders.result.interleaved ? std::exchange(gemm.count, 1) : 1;
    for (std::int64_t call = 0; call < calls; ++call) {
      commands_.emplace_back(gemm);
      for (Gemm::Matrix* matrix : {&gemm.a, &gemm.b, &gemm.c}) {
        matrix->first = advance(matrix->first, matrix->stride * floats_per_element(gemm.dtype));
      }
    }
  }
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
  const std::size_t width = width_of(parts);
  if (deliveries_.needs_no_packing(parts)) {
    const Rows view = locator_.rows(parts[0], rows);
    if (view.kind == Rows::Kind::strided && view.stride >= width) return {view.base, view.stride};
  }
  return pack(parts, rows, factors_.stride(width), factors_);
}

Lowering::Matrix Lowering::pack(std::span<const Operand> parts, std::uint32_t rows,
                                std::size_t stride, Factors factors) {
  const std::size_t floats_per_row = stride * factors.element_bytes() / sizeof(float);
  const Address first = staging_.take(rows * floats_per_row);
  Rows to{first, narrow(floats_per_row)};
  for (const Operand& part : parts) {
    program_.add_copy(to, locator_.rows(part, rows), part.width, factors);
    to.base += part.width * factors.element_bytes();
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
  for (std::uint32_t row = 0; row < (*code_)[id].rows; ++row) {
    const IndexingView indexing(*code_, id, row);
    const Ref ref = indexing.indices;
    if ((*code_)[ref.value].op != Op::input) return false;
    const std::span indices(elements<Index>(inputs_.data() + ref.row + ref.column),
                            indexing.index_count);
    if (!std::ranges::all_of(indices, [&](Index i) { return indexing.is_valid(i); })) return false;
  }
  return true;
}

}  // namespace copse::detail::cuda
