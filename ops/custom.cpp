#include <copse/ops/custom.h>

#include "ops/recording/rows.h"
#include "runtime/ir/custom_kernel.h"
#include "runtime/ir/row_refused.h"
#include "runtime/support/access.h"

namespace copse {

using namespace detail;

/// What is behind an `OpBatch`: some rows of a `custom` or `custom_gradient` instruction.
struct detail::CustomRows {
  const std::string& name;
  std::span<const TensorType> inputs;
  const TensorType& result;
  const TensorType& out;  ///< Of what is to be filled in: the result, or an input's gradient.
  ValueId value;
  std::size_t first_row, rows;
  std::span<const float* const> addresses;  ///< As for `CustomKernel::run`.
};

namespace {

void check_call(const CustomRows& rows, Index call) {
  if (call < 0 || call >= static_cast<Index>(rows.rows)) {
    fail(rows.name, "call {} is outside a batch of {}", call, rows.rows);
  }
}

std::span<std::byte> find_elements(const CustomRows& rows, Index call, std::size_t operand,
                                   const TensorType& type, DType held_as) {
  check_call(rows, call);
  if (held_as != (is_wide(type.dtype) ? type.dtype : DType::float32)) {
    fail(rows.name, "cannot treat elements of {} as {}", type.dtype, held_as);
  }
  // The public functions add `const` again to what the user must only read.
  auto* start = const_cast<float*>(rows.addresses[operand * rows.rows + call]);
  return std::as_writable_bytes(
      std::span(start, type.shape.size() * floats_per_element(type.dtype)));
}

/// A custom op at some types.
class TypedCustomOp final : public CustomKernel {
 public:
  TypedCustomOp(std::shared_ptr<const CustomOp::Definition> definition,
                std::vector<TensorType> inputs)
      : definition_(std::move(definition)),
        inputs_(std::move(inputs)),
        result_(definition_->result(inputs_)) {}

  const TensorType& result() const { return result_; }
  bool has_gradient() const override { return static_cast<bool>(definition_->backward); }
  DType input_dtype(std::size_t input) const override { return inputs_[input].dtype; }

  void run(const Code& code, ValueId id, std::size_t first_row,
           std::span<const float* const> addresses) const override {
    const Instruction& instruction = code[id];
    const std::size_t input = instruction.attributes.differentiated_input;
    const bool forward = instruction.op == Op::custom;
    const CustomRows batch{.name = definition_->name,
                           .inputs = inputs_,
                           .result = result_,
                           .out = forward ? result_ : inputs_[input],
                           .value = id,
                           .first_row = first_row,
                           .rows = addresses.size() / (instruction.operand_count + 1),
                           .addresses = addresses};
    if (forward) return definition_->forward(Access::make<ForwardBatch>(batch));
    definition_->backward(Access::make<BackwardBatch>(batch), input);
  }

 private:
  std::shared_ptr<const CustomOp::Definition> definition_;
  std::vector<TensorType> inputs_;
  TensorType result_;
};

}  // namespace

Index OpBatch::size() const { return static_cast<Index>(rows_.rows); }

const TensorType& OpBatch::input_type(std::size_t input) const {
  if (input >= rows_.inputs.size()) {
    fail(rows_.name, "there is no input {} among {}", input, rows_.inputs.size());
  }
  return rows_.inputs[input];
}

const TensorType& OpBatch::result_type() const { return rows_.result; }

std::span<std::byte> OpBatch::find_input(Index call, std::size_t input, DType held_as) const {
  return find_elements(rows_, call, input, input_type(input), held_as);
}

std::span<std::byte> OpBatch::find_part(Index call, Part which, DType held_as) const {
  if (which == Part::out) {
    return find_elements(rows_, call, rows_.addresses.size() / rows_.rows - 1, rows_.out, held_as);
  }
  const std::size_t operand = rows_.inputs.size() + (which == Part::upstream ? 1 : 0);
  return find_elements(rows_, call, operand, result_type(), held_as);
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
  Recorder& recorder = Recorder::of(inputs.front(), name);
  // A list of its own, since the user's shape rule may record and so replace the recorder's.
  boost::container::small_vector<NodeId, 8> fixed;
  for (const Expr input : inputs) fixed.push_back(as_fixed({recorder, input, name}).node);
  const std::span<const NodeId> nodes(fixed.data(), fixed.size());
  // The signature owns the definition, which keeps its address from being used again.
  const Interned interned =
      recorder.intern({Op::custom, intern_callee(recorder, definition_.get(), nodes)}, [&] {
        const auto kernel =
            std::make_shared<TypedCustomOp>(definition_, types_of(recorder.tape(), nodes));
        return Signature{.op = Op::custom,
                         .type = recorder.intern(kernel->result().shape, kernel->result().dtype),
                         .attributes = {.name = name, .custom = kernel.get()},
                         .custom = kernel};
      });
  return recorder.append(interned, nodes);
}

}  // namespace copse
