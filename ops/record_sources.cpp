// Ops without operands, which are members of the graph.

#include <copse/graph.h>

#include "ops/record.h"
#include "runtime/parameter_state.h"

namespace copse {

using namespace detail;

Expr Graph::input(std::span<const float> values, const Shape& shape) {
  if (std::ssize(values) != shape.size()) {
    fail("input", "shape {} takes {} values, but got {}", shape, shape.size(), values.size());
  }
  const Interned interned = intern_by_shape(*tape_, Op::input, tape_->intern(shape));
  return tape_->append(interned, 0, std::array{tape_->add_input(values)});
}

Expr Graph::full(const Shape& shape, float value) {
  return record_full(*tape_, tape_->intern(shape), value);
}

Expr Graph::parameter(const Parameter& parameter) {
  const ParameterId id = tape_->intern(parameter.state());
  const Interned interned = tape_->intern({Op::parameter, id}, [&] {
    return Signature{Op::parameter, tape_->intern(parameter.shape()), id};
  });
  return tape_->append(interned, 0, {});
}

Expr Graph::lookup(const Parameter& table, Index row) {
  const ParameterState& state = *table.state();
  const ParameterId id = tape_->intern(table.state());
  const Interned interned = tape_->intern({Op::lookup, id}, [&] {
    if (state.shape.rank() == 0) fail("lookup", "table '{}' is a scalar", state.name);
    return Signature{Op::lookup, tape_->intern(Shape(state.shape.extents().subspan(1))), id};
  });
  if (row < 0 || row >= static_cast<Index>(state.rows)) {
    fail("lookup", "row {} is outside table '{}' of shape {}", row, state.name, state.shape);
  }
  return tape_->append(interned, 0, std::array{narrow(row)});
}

}  // namespace copse
