// The members of `Graph` that record: the ops without operands.

#include <copse/graph.h>
#include <copse/ops.h>

#include "ops/recording/literals.h"
#include "runtime/support/access.h"
#include "runtime/tensors/parameter_state.h"

namespace copse {

using namespace detail;

namespace {

/// Nothing says which extents of a user's array vary. A vector of reals is taken to be features,
/// whose number does not, and anything else to be as large as its sample.
ValueType type_of_constant(Recorder& recorder, const Shape& shape, DType dtype) {
  const bool is_fixed = shape.rank() == 0 || (shape.rank() == 1 && is_floating(dtype));
  return recorder.intern(shape, dtype, is_fixed ? Batching::fixed : Batching::ragged);
}

Expr record_input(Recorder& recorder, std::span<const std::byte> bytes, const TensorType& type) {
  const ValueType value = type_of_constant(recorder, type.shape, type.dtype);
  const Interned interned = recorder.intern({Op::input, value.id}, [&] {
    return Signature{.op = Op::input, .type = value.id, .host_known = type.dtype == DType::int64};
  });
  return recorder.append_sized(interned, value.extent, {},
                               std::array{recorder.add_input(bytes, value)});
}

[[noreturn]] void reject_row(const Recorder& recorder, const Parameter& table, Index row) {
  fail("lookup", "row {} is outside table '{}' of shape {} in sample {}", row, table.name(),
       table.shape(), recorder.context().sample);
}

Expr widened_for_gradcheck(const Recorder& recorder, Expr weight) {
  return recorder.in_gradcheck() ? to(weight, DType::float64) : weight;
}

[[gnu::noinline]] Expr parameter_in_general(Recorder& recorder, const Parameter& parameter) {
  const ParameterId id = recorder.intern(state_of(parameter));
  const Interned interned = recorder.intern({Op::parameter, id}, [&] {
    return Signature{Op::parameter, recorder.intern(parameter.shape(), DType::float32), id};
  });
  return widened_for_gradcheck(recorder, recorder.append(interned, {}));
}

[[gnu::noinline]] Expr lookup_in_general(Recorder& recorder, const Parameter& table, Index row) {
  const ParameterState& state = *state_of(table);
  const ParameterId id = recorder.intern(state_of(table));
  const Interned interned = recorder.intern({Op::lookup, id}, [&] {
    if (state.shape.rank() == 0) fail("lookup", "table '{}' is a scalar", state.name);
    return Signature{Op::lookup,
                     recorder.intern(Shape(state.shape.extents().subspan(1)), DType::float32), id};
  });
  if (row < 0 || row >= static_cast<Index>(state.rows)) reject_row(recorder, table, row);
  return widened_for_gradcheck(recorder, recorder.append(interned, {}, std::array{narrow(row)}));
}

}  // namespace

Expr Graph::input(std::span<const float> values, const Shape& shape) {
  if (std::ssize(values) != shape.size()) {
    fail("input", "shape {} takes {} values, but got {} in sample {}", shape, shape.size(),
         values.size(), recorder_->context().sample);
  }
  return record_input(*recorder_, std::as_bytes(values), {shape});
}

Expr Graph::constant(const Tensor& tensor) {
  if (!is_half(tensor.dtype())) return record_input(*recorder_, tensor.bytes(), tensor.type());
  return record_input(*recorder_, tensor.to(DType::float32).bytes(), tensor.type());
}

Expr Graph::indices(std::span<const Index> values) {
  return record_input(*recorder_, std::as_bytes(values), {{values.size()}, DType::int64});
}

Expr Graph::index(Index value) {
  return record_input(*recorder_, std::as_bytes(std::span(&value, 1)), {{}, DType::int64});
}

Expr Graph::full(const Shape& shape, Scalar value, DType dtype) {
  return record_full(*recorder_, type_of_constant(*recorder_, shape, dtype), value);
}

Expr Graph::parameter(const Tensor& value) {
  const Composite leaf(constant(value), "parameter");
  return with_grad(leaf);
}

Expr Graph::parameter(const Parameter& parameter) {
  Expr result;
  const bool is_done =
      recorder_->try_of_parameter<0>(Op::parameter, result, *state_of(parameter), {});
  return is_done ? result : parameter_in_general(*recorder_, parameter);
}

Expr Graph::lookup(const Parameter& table, Index row) {
  const ParameterState& state = *state_of(table);
  Expr result;
  const bool is_done =
      static_cast<std::size_t>(row) < state.rows &&
      recorder_->try_of_parameter(Op::lookup, result, state, std::array{narrow(row)});
  return is_done ? result : lookup_in_general(*recorder_, table, row);
}

template <class>
Expr Graph::lookup(const Parameter& table, std::span<const Index> rows) {
  const auto count = static_cast<Index>(detail::state_of(table)->rows);
  for (const Index row : rows) {
    if (row < 0 || row >= count) reject_row(*recorder_, table, row);
  }
  return lookup(table, indices(rows));
}
template Expr Graph::lookup(const Parameter&, std::span<const Index>);

template <class>
Expr Graph::lookup(const Parameter& table, Expr rows) {
  const Composite ids(Argument(*recorder_, rows, "lookup"), "lookup", std::tie(table, rows));
  if (table.shape().rank() == 0) ids.fail("table '{}' is a scalar", table.name());
  const auto one_row = [&](Index row) { return lookup(table, row); };
  if (const auto row = record_with_literal(ids, table.shape()[0], one_row)) return *row;
  if (ids.rank() == 1) return index_select(parameter(table), 0, rows);
  const Expr picked = index_select(parameter(table), 0, flatten(rows));
  if (ids.rank() == 0) return select(picked, 0, 0);
  std::vector<Index> extents(ids.rank() + table.shape().rank() - 1);
  const Shape leading = ids.shape();
  std::ranges::copy(table.shape().extents().subspan(1),
                    std::ranges::copy(leading.extents(), extents.begin()).out);
  return reshape(picked, Shape(extents));
}
template Expr Graph::lookup(const Parameter&, Expr);

}  // namespace copse
