#include "scheduler/batching/merge.h"

#include <algorithm>

namespace copse::detail {

void Merger::merge(std::span<const Bucket> buckets) {
  places_.resize(graph_.size());
  parameter_views_.resize(tape_.parameter_count());
  for (const Bucket& bucket : buckets) {
    const Signature& signature = tape_.signatures()[bucket.signature];
    if (is_view(signature.op) && signature.op != Op::slice) {
      place_sources(bucket, signature);
      continue;
    }
    const Operand result = emit_bucket(bucket, signature);
    for (std::uint32_t row = 0; row < bucket.nodes.size(); ++row) {
      places_[bucket.nodes[row]] = code_.ref(result, row);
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

void Merger::place_sources(const Bucket& bucket, const Signature& signature) {
  for (const WorkId node : bucket.nodes) {
    places_[node] =
        source_place(signature.op, signature.parameter, tape_.nodes().data(graph_.recorded(node)));
  }
}

Ref Merger::source_place(Op op, ParameterId parameter, const std::uint32_t* data) {
  const auto view = [&](ValueId& id, std::size_t rows, std::size_t width) {
    if (id == kNone) {
      id = code_.append(
          {.op = op, .rows = narrow(rows), .width = narrow(width), .parameter = parameter}, {});
    }
    return id;
  };
  if (op == Op::input) return {view(inputs_, 1, 0), 0, *data};
  const ParameterState& state = *tape_.parameter(parameter).state;
  ParameterViews& views = parameter_views_[parameter];
  if (op == Op::lookup) return {view(views.table, state.rows, state.width), *data, 0};
  return {view(views.whole, 1, state.values.size()), 0, 0};
}

Operand Merger::emit_bucket(const Bucket& bucket, const Signature& signature) {
  Instruction instruction{.op = signature.op,
                          .rows = narrow(bucket.nodes.size()),
                          .width = narrow(tape_.shape(signature.shape).size()),
                          .first_word = narrow(code_.words.size()),
                          .parameter = signature.parameter,
                          .dims = signature.dims,
                          .origin = {narrow(code_.nodes.size()), bucket.beyond_bound}};
  for (const WorkId node : bucket.nodes) code_.nodes.push_back(graph_.recorded(node));
  if (const std::size_t words = info(signature.op).data_words; words > 0) {
    for (const NodeId node : std::span(code_.nodes).last(instruction.rows)) {
      for (const std::uint32_t word : std::span(tape_.nodes().data(node), words)) {
        code_.words.push_back(word);
      }
    }
  }
  if (signature.op == Op::sum) {
    return code_.emit(instruction, {list_operands(bucket, instruction.width)});
  }

  operands_.clear();
  for (const NodeId operand : tape_.nodes().operands(code_.nodes.back())) {
    const std::uint32_t width = narrow(tape_.shape_of(operand).size());
    operands_.push_back(stack_operand(bucket, operands_.size(), width));
  }
  if (signature.op == Op::call) return emit_call(instruction, signature);
  if (signature.op == Op::linear)
    return emit_linear(instruction, Operand(operands_[0]), signature.bias);
  if (signature.op == Op::slice) {  // Only without fusion is a slice a node.
    instruction.op = Op::copy;
    operands_[0] = operands_[0].columns(signature.offset, instruction.width);
  }
  return code_.whole(code_.append(instruction, operands_));
}

Operand Merger::stack_operand(const Bucket& bucket, std::size_t index, std::uint32_t width) {
  const std::uint32_t first = narrow(code_.refs.size());
  for (const WorkId node : bucket.nodes) code_.refs.push_back(place(graph_.operands(node)[index]));
  return code_.close_operand(first, width);
}

Operand Merger::list_operands(const Bucket& bucket, std::uint32_t width) {
  const Operand lists{
      .kind = Operand::Kind::lists, .width = width, .table = narrow(code_.words.size())};
  code_.words.push_back(narrow(code_.refs.size()));
  for (const WorkId node : bucket.nodes) {
    for (const Source& term : graph_.operands(node)) code_.refs.push_back(place(term));
    code_.words.push_back(narrow(code_.refs.size()));
  }
  return lists;
}

Operand Merger::emit_linear(Instruction instruction, const Operand& input, ParameterId bias) {
  operands_.clear();
  if (!options_.fusion || !take_cat_parts(input, instruction.rows)) operands_.push_back(input);
  instruction.dims = {1, input.width, instruction.width};
  instruction.has_bias = bias != kNone;
  if (instruction.has_bias) {
    operands_.push_back(
        {Operand::Kind::repeat, instruction.width, source_place(Op::parameter, bias, nullptr)});
  }
  return code_.whole(code_.append(instruction, operands_));
}

// A product reads its input in parts, so if every row is a concatenation with the same cuts, it
// takes their parts as its operands. The concatenations then run only if others read them.
bool Merger::take_cat_parts(const Operand& input, std::uint32_t rows) {
  const ValueId model = code_.ref(input, 0).value;
  if (code_[model].op != Op::cat || code_[model].width != input.width) return false;
  const auto parts = code_.operands(model);
  if (code_.aligned(input, rows)) {
    operands_.assign(parts.begin(), parts.end());
    return true;
  }
  for (std::uint32_t row = 1; row < rows; ++row) {
    const ValueId value = code_.ref(input, row).value;
    if (code_[value].op != Op::cat ||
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
    traced_values_.push_back(emit_traced(
        {.op = op.op, .rows = call.rows, .width = op.width, .dims = op.dims, .origin = call.origin},
        op, signature));
  }
  return traced_values_[trace.result];
}

Operand Merger::emit_traced(Instruction instruction, const TracedOp& op, const Signature& call) {
  const auto on_tape = [&](std::uint32_t id) {
    return id == kNone ? kNone : call.trace_parameters[id];
  };
  instruction.parameter = on_tape(op.parameter);
  if (op.op == Op::slice) return operands_[0].columns(op.offset, op.width);
  if (is_view(op.op)) {
    return {Operand::Kind::repeat, op.width,
            source_place(op.op, instruction.parameter, op.data.data())};
  }
  if (op.op == Op::linear) return emit_linear(instruction, Operand(operands_[0]), on_tape(op.bias));
  if (op.op == Op::sum) {  // Every row has the same number of terms, so it can fuse.
    instruction.op = Op::add;
    Operand total = operands_[0];
    for (const Operand& term : std::span(operands_).subspan(1)) {
      total = code_.emit(instruction, {total, term});
    }
    return total;
  }
  instruction.first_word = narrow(code_.words.size());
  for (std::uint32_t row = 0; !op.data.empty() && row < instruction.rows; ++row) {
    code_.words.insert(code_.words.end(), op.data.begin(), op.data.end());
  }
  return code_.whole(code_.append(instruction, operands_));
}

}  // namespace copse::detail
