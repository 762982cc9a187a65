// Ops without operands, which are members of the graph.

#include <copse/graph.h>
#include <copse/ops/autograd.h>
#include <copse/ops/elementwise.h>

#include "ops/recording/record.h"
#include "runtime/support/access.h"
#include "runtime/tensors/parameter_state.h"

namespace copse {

using namespace detail;

namespace {

Expr record_input(Tape& tape, std::span<const std::byte> bytes, const TensorType& type) {
  const Interned interned = intern_by_type(tape, Op::input, tape.intern(type.shape, type.dtype));
  return tape.append(interned, 0, std::array{tape.add_input(bytes, type.dtype)});
}

Expr widened_for_gradcheck(const Tape& tape, Expr weight) {
  return tape.in_gradcheck() ? to(weight, DType::float64) : weight;
}

}  // namespace

Expr Graph::input(std::span<const float> values, const Shape& shape) {
  if (std::ssize(values) != shape.size()) {
    fail("input", "shape {} takes {} values, but got {}", shape, shape.size(), values.size());
  }
  return record_input(*tape_, std::as_bytes(values), {shape});
}

Expr Graph::constant(const Tensor& tensor) {
  return record_input(*tape_, tensor.bytes(), tensor.type());
}

Expr Graph::indices(std::span<const Index> values) {
  return record_input(*tape_, std::as_bytes(values), {{values.size()}, DType::int64});
}

Expr Graph::full(const Shape& shape, Scalar value, DType dtype) {
  return record_full(*tape_, tape_->intern(shape, dtype), value);
}

Expr Graph::parameter(const Tensor& value) {
  const Composite leaf(constant(value), "parameter");
  return with_grad(leaf);
}

Expr Graph::parameter(const Parameter& parameter) {
  const ParameterId id = tape_->intern(detail::state_of(parameter));
  const Interned interned = tape_->intern({Op::parameter, id}, [&] {
    return Signature{Op::parameter, tape_->intern(parameter.shape(), DType::float32), id};
  });
  return widened_for_gradcheck(*tape_, tape_->append(interned, 0, {}));
}

Expr Graph::lookup(const Parameter& table, Index row) {
  const ParameterState& state = *detail::state_of(table);
  const ParameterId id = tape_->intern(detail::state_of(table));
  const Interned interned = tape_->intern({Op::lookup, id}, [&] {
    if (state.shape.rank() == 0) fail("lookup", "table '{}' is a scalar", state.name);
    return Signature{Op::lookup,
                     tape_->intern(Shape(state.shape.extents().subspan(1)), DType::float32), id};
  });
  if (row < 0 || row >= static_cast<Index>(state.rows)) {
    fail("lookup", "row {} is outside table '{}' of shape {} in sample {}", row, state.name,
         state.shape, tape_->context().sample);
  }
  return widened_for_gradcheck(*tape_, tape_->append(interned, 0, std::array{narrow(row)}));
}

}  // namespace copse
