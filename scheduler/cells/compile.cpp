#include "scheduler/cells/compile.h"

#include <algorithm>
#include <optional>

#include "ops/gradients/rules.h"
#include "runtime/ir/cost.h"
#include "runtime/support/bits.h"
#include "runtime/support/buffer.h"
#include "scheduler/autodiff/gradient_terms.h"
#include "scheduler/planning/arena.h"

namespace copse::detail {
namespace {

using CellSource = CompiledCell::Source;

/// A body as code of one row. The first words of its data stand for those that each row will have.
class BodyCode {
 public:
  /// A gradient reaches the `learning` inputs.
  BodyCode(std::span<const BodyOp> body, std::uint64_t learning) {
    std::vector<Operand> operands;
    for (const BodyOp& op : body) {
      if (op.op == Op::input) {
        add_given({CellSource::Kind::input, inputs, op.operands[0].column}, op.width,
                  has_bit(learning, inputs));
        ++inputs;
        continue;
      }
      operands.clear();
      for (const auto [value, column] : std::span(op.operands).first(op.operand_count)) {
        operands.push_back(code.whole(ValueId(value)).columns(column, op.operand_width));
      }
      const std::vector<std::uint32_t> data(info(op.op).data_words);
      code.append({.op = op.op,
                   .rows = 1,
                   .width = op.width,
                   .first_word = code.add_data(data),
                   .attributes = {.dims = op.dims}},
                  operands);
      data_words += narrow(data.size());
    }
  }

  ValueId op(std::uint32_t number) const { return ValueId(inputs + number); }

  Operand add_given(CellSource source, std::uint32_t width, bool learns = false) {
    const Attributes attributes{.flow = learns ? Flow::always : Flow::never};
    const Operand value =
        code.emit({.op = Op::input, .rows = 1, .width = width, .attributes = attributes}, {});
    given.emplace_back(value.first.value, source);
    return value;
  }

  ValueId join(std::span<const Operand> parts) {
    Instruction cat{.op = Op::cat, .rows = 1, .width = 0};
    for (const Operand& part : parts) cat.width += part.width;
    return code.append(cat, parts);
  }

  Code code;
  std::uint32_t inputs = 0, data_words = 0;
  /// The values that the program need not compute, since it can have them as operands.
  std::vector<std::pair<ValueId, CellSource>> given;
};

/// Turns what one `Op::cat` needs into steps. Values are written straight into the result where
/// they are part of it.
class Assembler {
 public:
  Assembler(const BodyCode& body, CompiledCell& program)
      : body_(body), code_(body.code), program_(program), values_(code_.size()) {}

  void run(ValueId result) {
    program_.width = code_[result].width;
    program_.data_words = body_.data_words;
    for (const auto& [id, source] : body_.given) values_[id].is_given = true;
    values_[result] = {CellPlace{CellPlace::In::result}, result};
    for (ValueId id = result + 1; id > ValueId(0);) {
      if (is_computed(--id)) note_reads(id);
    }
    for (const auto& [id, source] : body_.given) {
      if (values_[id].last_reader == kNone) continue;
      values_[id].place = {CellPlace::In::operand, narrow(program_.sources.size())};
      program_.sources.push_back(source);
      program_.operand_widths.push_back(code_[id].width);
    }
    for (const ValueId id : values_.ids()) {
      if (is_computed(id)) add_steps(id);
    }
    program_.scratch_width = narrow(scratch_.size());
  }

 private:
  struct Value {
    std::optional<CellPlace> place;
    ValueId last_reader = kNone;
    bool is_given = false;
  };

  bool is_computed(ValueId id) const {
    return values_[id].last_reader != kNone && !values_[id].is_given;
  }
  std::size_t room_for(ValueId id) const { return round_up(code_[id].width, kFloatsPerLine); }
  static CellPlace shifted(CellPlace place, std::uint32_t columns) {
    place.column += columns;
    return place;
  }
  CellPlace place_of(const Operand& operand) const {
    return shifted(values_[operand.first.value].place.value(), operand.first.column);
  }

  std::uint32_t number_of(const CellPlace& place) {
    std::vector<CellPlace>& places = program_.places;
    const auto number = narrow(std::ranges::find(places, place) - places.begin());
    if (number == places.size()) places.push_back(place);
    return number;
  }
  bool is_dense(const CellPlace& place, std::uint32_t width) const {
    return (place.in == CellPlace::In::scratch && place.stride == width) ||
           (place.in == CellPlace::In::result && program_.width == width);
  }

  void note_reads(ValueId id) {
    std::optional<CellPlace> next = code_[id].op == Op::cat ? values_[id].place : std::nullopt;
    for (const Operand& operand : code_.operands(id)) {
      Value& source = values_[operand.first.value];
      if (source.last_reader == kNone) source.last_reader = id;
      if (!next) continue;
      const bool is_whole = operand.width == code_[operand.first.value].width;
      if (is_whole && !source.is_given && !source.place) source.place = next;
      next->column += operand.width;
    }
  }

  void add_steps(ValueId id) {
    const Instruction& instruction = code_[id];
    std::optional<CellPlace>& place = values_[id].place;
    if (!place) {
      Hazards none;
      place = {CellPlace::In::scratch, narrow(scratch_.take(room_for(id), StepId(0), none)), 0,
               instruction.width};
    }
    if (instruction.op == Op::cat) {
      CellPlace next = *place;
      for (const Operand& part : code_.operands(id)) {
        if (place_of(part) != next) {
          add_step({.op = Op::copy, .width = part.width}, next, {&part, 1});
        }
        next.column += part.width;
      }
    } else {
      add_step(instruction, *place, code_.operands(id));
    }
    for (const Read& read : code_.reads(id)) {
      const auto& [source, last_reader, is_given] = values_[read.value];
      if (last_reader == id && source && source->in == CellPlace::In::scratch) {
        scratch_.release(source->index, room_for(read.value));
      }
    }
  }

  void add_step(const Instruction& instruction, CellPlace out, std::span<const Operand> operands) {
    const std::uint32_t words = info(instruction.op).data_words;
    CellStep step{.op = instruction.op,
                  .dtype = instruction.attributes.dtype,
                  .operand_dtype = instruction.attributes.operand_dtype,
                  .operand_count = static_cast<std::uint8_t>(operands.size()),
                  .has_constants = words > 0 && instruction.first_word >= body_.data_words,
                  .first_word = instruction.first_word,
                  .width = instruction.width,
                  .operand_width = operands.empty() ? instruction.width : operands[0].width,
                  .dims = instruction.attributes.dims.runs(),
                  .out = number_of(out)};
    if (step.has_constants) {
      step.first_word = narrow(program_.constants.size());
      for (std::uint32_t i = 0; i < words; ++i) {
        program_.constants.push_back(code_.word(instruction.first_word + i));
      }
    }
    bool& elementwise = program_.is_elementwise;
    elementwise &= info(step.op).form == Form::elementwise || step.op == Op::full;
    elementwise &= program_.steps.empty() || step.width == program_.steps.front().width;
    step.is_dense = info(step.op).form == Form::elementwise && is_dense(out, step.width);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      step.in.at(i) = number_of(place_of(operands[i]));
      step.is_dense &= is_dense(place_of(operands[i]), step.width);
      elementwise &= values_[operands[i].first.value].is_given || operands[i].first.column == 0;
    }
    program_.steps.push_back(step);
    program_.work_per_row += work_of(step);
  }

  const BodyCode& body_;
  const Code& code_;
  CompiledCell& program_;
  IdVector<ValueId, Value> values_;
  Arena scratch_;
};

/// Appends the backward pass of `root`, and returns the gradient of each input that has one.
std::vector<std::optional<Operand>> differentiate_body(BodyCode& body, ValueId root,
                                                       std::span<const Operand> upstream) {
  Code& code = body.code;
  Activity activity;
  GradientTerms terms;
  activity.find(code, root);
  terms.reset(code, activity);
  std::vector<std::optional<Operand>> gradients(body.inputs);
  for (const ValueId id : activity.reached()) {
    const std::vector<Operand> operands(code.operands(id).begin(), code.operands(id).end());
    Primal primal{.instruction = code[id], .operands = operands, .result = code.whole(id)};
    if (id != root) {
      terms.live_rows(id);
      primal.upstream = terms.total(id, {});
    }
    if (id.index() < body.inputs) gradients[id.index()] = primal.upstream;
    GradientRules rules(code, primal);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!activity.is_active(operands[i].first)) continue;
      terms.add(operands[i], 1, id == root ? upstream[i] : rules.gradient_of(i));
    }
  }
  return gradients;
}

}  // namespace

CompiledCell compile_forward(std::span<const BodyOp> body, std::uint64_t outputs) {
  BodyCode built(body, 0);
  IdVector<ValueId, std::uint64_t> ancestors(body.size());
  for (std::uint32_t op = 0; built.op(op) < ancestors.end_id(); ++op) {
    std::uint64_t& own = ancestors[built.op(op)] = bit(op);
    for (const Read& read : built.code.reads(built.op(op))) own |= ancestors[read.value];
  }
  CompiledCell program;
  program.outputs = outputs;
  program.flow = body.back().flow;
  std::vector<Operand> results;
  std::uint32_t column = 0;
  for_bits(outputs, [&](std::uint32_t op) {
    const std::uint32_t width = results.emplace_back(built.code.whole(built.op(op))).width;
    program.parts.push_back(
        {op, std::exchange(column, column + width), width, ancestors[built.op(op)]});
  });
  const ValueId result = built.join(results);
  Assembler(built, program).run(result);
  return program;
}

CompiledCell compile_backward(std::span<const BodyOp> body, const CompiledCell& forward,
                              std::uint64_t upstream, std::uint64_t wanted) {
  BodyCode built(body, wanted);
  std::vector<Operand> outputs, seeds;
  for (std::uint32_t i = 0; i < forward.parts.size(); ++i) {
    const ValueId output = built.op(forward.parts[i].index);
    built.given.push_back({output, {CellSource::Kind::output, i}});
    if (!has_bit(upstream, i)) continue;
    outputs.push_back(built.code.whole(output));
    seeds.push_back(built.add_given({CellSource::Kind::upstream, i}, forward.parts[i].width));
  }
  const auto gradients = differentiate_body(built, built.join(outputs), seeds);

  CompiledCell program;
  std::vector<Operand> results;
  for (std::uint32_t input = 0, column = 0; input < gradients.size(); ++input) {
    const std::optional<Operand>& gradient = gradients[input];
    if (!gradient) continue;
    results.push_back(*gradient);
    program.parts.push_back(
        {input, std::exchange(column, column + gradient->width), gradient->width});
  }
  const ValueId result = built.join(results);
  Assembler(built, program).run(result);
  return program;
}

}  // namespace copse::detail
