// The members of `Graph` that record: the ops without operands.

#include <copse/graph.h>
#include <copse/ops/autograd.h>
#include <copse/ops/elementwise.h>

#include "ops/recording/record.h"
#include "runtime/support/access.h"
#include "runtime/tensors/parameter_state.h"

namespace copse {

using namespace detail;

namespace {

Expr record_input(Recorder& recorder, std::span<const std::byte> bytes, const TensorType& type) {
  const Interned interned =
      intern_by_type(recorder, Op::input, recorder.intern(type.shape, type.dtype));
  return recorder.append(interned, {}, std::array{recorder.add_input(bytes, type.dtype)});
}

Expr widened_for_gradcheck(const Recorder& recorder, Expr weight) {
  return recorder.in_gradcheck() ? to(weight, DType::float64) : weight;
}

}  // namespace

Expr Graph::input(std::span<const float> values, const Shape& shape) {
  if (std::ssize(values) != shape.size()) {
    fail("input", "shape {} takes {} values, but got {}", shape, shape.size(), values.size());
  }
  return record_input(*recorder_, std::as_bytes(values), {shape});
}

Expr Graph::constant(const Tensor& tensor) {
  return record_input(*recorder_, tensor.bytes(), tensor.type());
}

Expr Graph::indices(std::span<const Index> values) {
  return record_input(*recorder_, std::as_bytes(values), {{values.size()}, DType::int64});
}

Expr Graph::full(const Shape& shape, Scalar value, DType dtype) {
  return record_full(*recorder_, recorder_->intern(shape, dtype), value);
}

Expr Graph::parameter(const Tensor& value) {
  const Composite leaf(constant(value), "parameter");
  return with_grad(leaf);
}

Expr Graph::parameter(const Parameter& parameter) {
  const ParameterId id = recorder_->intern(detail::state_of(parameter));
  const Interned interned = recorder_->intern({Op::parameter, id}, [&] {
    return Signature{Op::parameter, recorder_->intern(parameter.shape(), DType::float32), id};
  });
  return widened_for_gradcheck(*recorder_, recorder_->append(interned, {}));
}

Expr Graph::lookup(const Parameter& table, Index row) {
  const ParameterState& state = *detail::state_of(table);
  const ParameterId id = recorder_->intern(detail::state_of(table));
  const Interned interned = recorder_->intern({Op::lookup, id}, [&] {
    if (state.shape.rank() == 0) fail("lookup", "table '{}' is a scalar", state.name);
    return Signature{
        Op::lookup, recorder_->intern(Shape(state.shape.extents().subspan(1)), DType::float32), id};
  });
  if (row < 0 || row >= static_cast<Index>(state.rows)) {
    fail("lookup", "row {} is outside table '{}' of shape {} in sample {}", row, state.name,
         state.shape, recorder_->context().sample);
  }
  return widened_for_gradcheck(*recorder_,
                               recorder_->append(interned, {}, std::array{narrow(row)}));
}

}  // namespace copse
