#include "scheduler/batching/merge.h"

#include <algorithm>

namespace copse::detail {

void Merger::merge(std::span<const BucketId> order) {
  first_of_round_ = code_.size();
  results_.resize(buckets_.size());
  parameter_views_.resize(tape_.parameter_count());
  constexpr Time kNever = UINT64_MAX;
  Time end_of_phase = kNever;
  for (const BucketId id : order) {
    const Bucket& bucket = buckets_[id];
    if (bucket.time > end_of_phase) {
      code_.begin_phase();
      end_of_phase = kNever;
    }
    if (bucket.ends_phase) end_of_phase = bucket.time;
    const Signature& signature = tape_.signatures()[bucket.signature];
    const std::uint32_t width = tape_.width(signature.type);
    switch (bucket.kind) {
      case Bucket::Kind::computed:
        results_[id] = emit_bucket(id, signature);
        break;
      case Bucket::Kind::source:
        results_[id] = source(signature.op, signature.parameter, width);
        break;
      case Bucket::Kind::slice:
        results_[id] = results_[bucket.front.bucket].columns(signature.offset, width);
        if (signature.is_output) results_[id] = part_of_cat(results_[id]);
        break;
    }
  }
}

void Merger::forget_dropped_values() {
  const auto forget = [&](ValueId& id) { id = id < code_.size() ? id : kNone; };
  forget(inputs_);
  for (ParameterViews& views : parameter_views_) {
    forget(views.whole);
    forget(views.table);
  }
}

Operand Merger::source(Op op, ParameterId parameter, std::uint32_t width) {
  const auto view = [&](ValueId& id, std::size_t rows, std::uint32_t stride) -> Operand {
    if (id == kNone) {
      const bool trains = parameter != kNone && !tape_.parameter(parameter).frozen;
      id = code_.append({.op = op,
                         .rows = narrow(rows),
                         .width = stride,
                         .parameter = parameter,
                         .attributes = {.flow = trains ? Flow::always : Flow::never}},
                        {});
    }
    return {Operand::Kind::view, width, {id, 0, 0}};
  };
  if (op == Op::input) return view(inputs_, 0, 1);  // A row begins at every element.
  ParameterViews& views = parameter_views_[parameter];
  if (op == Op::lookup) return view(views.table, tape_.parameter(parameter).state->rows, width);
  return view(views.whole, 1, width);
}

Operand Merger::emit_bucket(BucketId id, const Signature& signature) {
  const Bucket& bucket = buckets_[id];
  Instruction instruction{.op = signature.op,
                          .rows = bucket.rows,
                          .width = tape_.width(signature.type),
                          .first_word = narrow(code_.words.size()),
                          .parameter = signature.parameter,
                          .attributes = signature.attributes,
                          .origin = {.bucket = id, .beyond_bound = bucket.beyond_bound}};
  const auto listed = buckets_.listed_rows(bucket);
  if (bucket.lists_nodes) {
    instruction.origin.first_node = narrow(code_.nodes.size());
    for (const auto& row : listed) code_.nodes.push_back(row.node);
  }
  if (signature.op == Op::lookup) return emit_lookups(instruction, listed);
  if (bucket.data_words > 0) {
    for (const auto& row : listed) {
      for (const Slot word : std::span(row.arguments, row.argument_count).last(bucket.data_words)) {
        code_.words.push_back(word.row);
      }
    }
  }
  if (info(signature.op).form == Form::list) {
    return code_.emit(instruction, {list_operands(bucket, instruction.width)});
  }

  operands_.clear();
  for (const NodeId operand : tape_.nodes().operands(bucket.first_node)) {
    const std::uint32_t width = tape_.width(tape_.nodes()[operand].type);
    operands_.push_back(stack_operand(bucket, operands_.size(), width));
  }
  if (signature.op == Op::call) return emit_call(instruction, signature);
  return emit_op(instruction, signature.offset, signature.bias);
}

// As copies, so that each has a gradient of its own.
Operand Merger::emit_lookups(Instruction instruction, std::span<const Buckets::ListedRow> rows) {
  const ParameterId parameter = std::exchange(instruction.parameter, kNone);
  const Operand table = source(Op::lookup, parameter, instruction.width);
  const std::uint32_t first = narrow(code_.refs.size());
  for (const auto& row : rows) code_.refs.push_back(code_.ref(table, row.arguments->row));
  instruction.op = Op::copy;
  return code_.emit(instruction, {code_.close_operand(first, instruction.width)});
}

Operand Merger::emit_op(Instruction instruction, std::uint32_t offset, ParameterId bias) {
  if (is_linear(instruction.op)) return emit_linear(instruction, operands_[0], bias);
  if (instruction.op == Op::slice || instruction.op == Op::copy) {
    instruction.op = Op::copy;
    return code_.emit(instruction, {operands_[0].columns(offset, instruction.width)});
  }
  return code_.whole(code_.append(instruction, operands_));
}

Operand Merger::stack_operand(const Bucket& bucket, std::size_t index, std::uint32_t width) {
  const Slot start = index == 0 ? bucket.front : bucket.back;
  if (bucket.rows == bucket.regular_rows && results_[start.bucket].kind == Operand::Kind::view) {
    return {Operand::Kind::view, width, place(start)};
  }
  const std::uint32_t first = narrow(code_.refs.size());
  Ref* next = code_.refs.extend(bucket.rows);
  for (std::uint32_t row = 0; row < bucket.regular_rows; ++row) {
    *next++ = place({start.bucket, start.row + row});
  }
  for (const auto& row : buckets_.listed_rows(bucket)) *next++ = place(row.arguments[index]);
  return code_.close_operand(first, width);
}

Operand Merger::list_operands(const Bucket& bucket, std::uint32_t width) {
  const Operand lists{
      .kind = Operand::Kind::lists, .width = width, .table = narrow(code_.words.size())};
  code_.words.push_back(narrow(code_.refs.size()));
  for (const auto& row : buckets_.listed_rows(bucket)) {
    for (const Slot term : std::span(row.arguments, row.argument_count)) {
      code_.refs.push_back(place(term));
    }
    code_.words.push_back(narrow(code_.refs.size()));
  }
  return lists;
}

Operand Merger::emit_linear(Instruction instruction, Operand input, ParameterId bias) {
  operands_.clear();
  if (!options_.fusion || instruction.op != Op::linear ||
      !take_cat_parts(input, instruction.rows)) {
    operands_.push_back(input);
  }
  Attributes& attributes = instruction.attributes;
  attributes.dims = {1, input.width, instruction.width};
  if (attributes.flow != Flow::never && !tape_.parameter(instruction.parameter).frozen) {
    attributes.flow = Flow::always;
  }
  instruction.has_bias = bias != kNone;
  if (instruction.has_bias) {
    const Ref start = source(Op::parameter, bias, instruction.width).first;
    operands_.push_back({Operand::Kind::repeat, instruction.width, start});
  }
  return code_.whole(code_.append(instruction, operands_));
}

// A product reads its input in parts, so if every row is a concatenation with the same cuts, it
// takes their parts as its operands. The concatenations then run only if others read them. Those of
// earlier rounds stay whole, since their parts may be gone or outdated.
bool Merger::take_cat_parts(const Operand& input, std::uint32_t rows) {
  const auto is_new_cat = [&](ValueId id) {
    return id >= first_of_round_ && code_[id].op == Op::cat &&
           code_[id].attributes.flow != Flow::never;
  };
  const ValueId model = code_.ref(input, 0).value;
  if (!is_new_cat(model) || code_[model].width != input.width) return false;
  const auto parts = code_.operands(model);
  if (code_.aligned(input, rows)) {
    operands_.assign(parts.begin(), parts.end());
    return true;
  }
  for (std::uint32_t row = 1; row < rows; ++row) {
    const ValueId value = code_.ref(input, row).value;
    if (!is_new_cat(value) ||
        !std::ranges::equal(code_.operands(value), parts, {}, &Operand::width, &Operand::width)) {
      return false;
    }
  }
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const std::uint32_t first = narrow(code_.refs.size());
    for (std::uint32_t row = 0; row < rows; ++row) {
      const Ref joined = code_.ref(input, row);
      code_.refs.push_back(code_.ref(code_.operands(joined.value)[part], joined.row));
    }
    operands_.push_back(code_.close_operand(first, parts[part].width));
  }
  return true;
}

Operand Merger::emit_call(const Instruction& call, const Signature& signature) {
  const Trace& trace = *signature.trace;
  traced_values_ = operands_;
  for (const TracedOp& op : std::span(trace.ops).subspan(operands_.size())) {
    operands_.clear();
    for (const std::uint32_t operand : op.operands) operands_.push_back(traced_values_[operand]);
    traced_values_.push_back(emit_traced({.op = op.op,
                                          .rows = call.rows,
                                          .width = op.width,
                                          .attributes = op.attributes,
                                          .origin = call.origin},
                                         op, signature));
  }
  const Operand& result = traced_values_[trace.result];
  return call.attributes.flow == Flow::never ? emit_detached(call, result) : result;
}

// Through the concatenation, an unused output would get a gradient of zero, which may turn into
// NaN.
Operand Merger::part_of_cat(const Operand& output) const {
  if (code_[output.first.value].op != Op::cat) return output;
  std::uint32_t column = 0;
  for (const Operand& part : code_.operands(output.first.value)) {
    if (column == output.first.column && part.width == output.width) return part;
    column += part.width;
  }
  return output;
}

Operand Merger::emit_detached(Instruction instruction, const Operand& value) {
  instruction.op = Op::copy;
  instruction.parameter = kNone;
  return code_.emit(instruction, {value});
}

Operand Merger::emit_traced(Instruction instruction, const TracedOp& op, const Signature& call) {
  const auto on_tape = [&](std::uint32_t id) {
    return id == kNone ? kNone : call.trace_parameters[id];
  };
  instruction.parameter = on_tape(op.parameter);
  if (is_view(op.op)) {
    Operand view{Operand::Kind::repeat, op.width};
    if (op.op == Op::slice) {
      view = operands_[0].columns(op.offset, op.width);
    } else {
      view.first = code_.ref(source(op.op, instruction.parameter, op.width),
                             op.data.empty() ? 0 : op.data[0]);
    }
    return op.attributes.flow == Flow::never ? emit_detached(instruction, view) : view;
  }
  if (info(op.op).form == Form::list) {  // Every row has the same number of terms, so it can fuse.
    Operand total = operands_[0];
    if (op.attributes.flow == Flow::never) total = emit_detached(instruction, total);
    instruction.op = op.op == Op::sum ? Op::add : Op::maximum;
    for (const Operand& term : std::span(operands_).subspan(1)) {
      total = code_.emit(instruction, {total, term});
    }
    return total;
  }
  instruction.first_word = code_.repeat_words(op.data, instruction.rows);
  return emit_op(instruction, 0, on_tape(op.bias));
}

}  // namespace copse::detail
