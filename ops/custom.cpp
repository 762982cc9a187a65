#include "devices/device.h"
#include "ops/recording/record.h"
#include "runtime/ir/custom_kernel.h"
#include "runtime/support/access.h"

namespace copse {

using namespace detail;

namespace {

void check_call(const CustomRows& rows, Index call) {
  if (call < 0 || call >= static_cast<Index>(rows.rows)) {
    fail(rows.call.definition->name, "call {} is outside a batch of {}", call, rows.rows);
  }
}

std::span<std::byte> find(const CustomRows& rows, Index call, std::size_t operand,
                          const TensorType& type, DType held_as) {
  check_call(rows, call);
  if (held_as != (is_wide(type.dtype) ? type.dtype : DType::float32)) {
    fail(rows.call.definition->name, "cannot treat elements of {} as {}", type.dtype, held_as);
  }
  // What must only be read is handed out as constant.
  auto* start = const_cast<float*>(rows.addresses[operand * rows.rows + call]);
  return std::as_writable_bytes(
      std::span(start, type.shape.size() * floats_per_element(type.dtype)));
}

}  // namespace

void detail::run_custom_rows(const Code& code, ValueId id, std::size_t first_row,
                             std::span<const float* const> addresses) {
  const Instruction& instruction = code[id];
  const CustomCall& call = *instruction.attributes.custom;
  const std::size_t input = instruction.attributes.dims.m;
  const std::size_t rows = addresses.size() / (instruction.operand_count + 1);
  const bool forward = instruction.op == Op::custom;
  const CustomRows batch{call, id,        first_row,
                         rows, addresses, forward ? call.result : call.inputs[input]};
  if (forward) return call.definition->forward(Access::make<ForwardBatch>(batch));
  call.definition->backward(Access::make<BackwardBatch>(batch), input);
}

Index OpBatch::size() const { return static_cast<Index>(rows_.rows); }

const TensorType& OpBatch::input_type(std::size_t input) const {
  const CustomCall& call = rows_.call;
  if (input >= call.inputs.size()) {
    fail(call.definition->name, "there is no input {} among {}", input, call.inputs.size());
  }
  return call.inputs[input];
}

const TensorType& OpBatch::result_type() const { return rows_.call.result; }

std::span<std::byte> OpBatch::find_input(Index call, std::size_t input, DType held_as) const {
  return find(rows_, call, input, input_type(input), held_as);
}

std::span<std::byte> OpBatch::find_part(Index call, Part which, DType held_as) const {
  if (which == Part::out) {
    return find(rows_, call, rows_.addresses.size() / rows_.rows - 1, rows_.out, held_as);
  }
  const std::size_t operand = rows_.call.inputs.size() + (which == Part::upstream ? 1 : 0);
  return find(rows_, call, operand, result_type(), held_as);
}

void ForwardBatch::refuse(Index call, const std::string& reason) const {
  check_call(rows(), call);
  throw RowRefused(rows().value, rows().first_row + call, reason);
}

CustomOp::CustomOp(Definition definition) {
  if (definition.name.empty() || !definition.result || !definition.forward) {
    fail("custom op", "'{}' needs a name, a shape rule and a forward function", definition.name);
  }
  definition_ = std::make_shared<const Definition>(std::move(definition));
}

Expr CustomOp::operator()(std::span<const Expr> inputs) const {
  const char* name = definition_->name.c_str();
  if (inputs.empty()) fail(name, "needs at least one input");
  Tape& tape = Tape::of(inputs.front(), name);
  const auto nodes = tape.nodes_of(inputs, name);
  // Or it would need a backward function whenever its inputs share a bucket with trainable ones.
  const bool is_constant =
      !definition_->backward && std::ranges::none_of(inputs, &Expr::requires_grad);
  const Flow flow = is_constant ? Flow::never : Flow::if_operands_do;
  // The signature owns the definition, which keeps its address from being used again.
  const Interned interned = tape.intern(
      {Op::custom, intern_callee(tape, definition_.get(), nodes), static_cast<std::uint32_t>(flow)},
      [&] {
        const auto call =
            std::make_shared<CustomCall>(CustomCall{definition_, types_of(tape, nodes)});
        call->result = definition_->result(call->inputs);
        return Signature{.op = Op::custom,
                         .type = tape.intern(call->result.shape, call->result.dtype),
                         .attributes = {.flow = flow, .name = name, .custom = call.get()},
                         .custom = call};
      });
  // Anew, in case the shape rule has used the tape.
  return tape.append(interned, narrow(inputs.size()), tape.nodes_of(inputs, name));
}

}  // namespace copse
