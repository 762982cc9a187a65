#include "scheduler/batching/bucket_values.h"

namespace copse::detail {

Operand BucketValues::source(const Tape& tape, Code& code, Op op, ParameterId parameter,
                             std::uint32_t width) {
  const auto view = [&](ValueId& id, std::size_t rows, std::uint32_t stride) -> Operand {
    if (id == kNone) {
      const bool trains = parameter != kNone && !tape.parameters[parameter].frozen;
      if (parameter != kNone) viewed.emplace_back(parameter, code.end_id());
      id = code.append({.op = op,
                        .rows = narrow(rows),
                        .width = stride,
                        .parameter = parameter,
                        .attributes = {.flow = trains ? Flow::always : Flow::never}},
                       {});
    }
    return {Operand::Kind::view, width, {id, 0, 0}};
  };
  // An input may start at any float, so the inputs are seen as rows that are one float apart.
  if (op == Op::input) return view(inputs, 0, 1);
  // Each stored value is a row with an address of its own. With no width, no read leaves its row.
  if (op == Op::stored) return view(stored, 0, 0);
  auto& [whole, table] = parameters[parameter];
  const ParameterState& state = *tape.parameters[parameter].state;
  if (op == Op::lookup) return view(table, state.rows, narrow(state.width));
  return view(whole, 1, width);
}

void BucketValues::truncate(ValueId first) {
  if (inputs >= first) inputs = kNone;
  if (stored >= first) stored = kNone;
  for (; !viewed.empty(); viewed.pop_back()) {
    auto& [whole, table] = parameters[viewed.back().first];
    const ValueId view = viewed.back().second;
    if (view < first) break;
    if (whole == view) whole = kNone;
    if (table == view) table = kNone;
  }
}

}  // namespace copse::detail
