#include "runtime/ir/print.h"

#include <algorithm>
#include <bit>

#include <fmt/ranges.h>

#include "runtime/support/fail.h"
#include "runtime/tensors/elements.h"

namespace copse::detail {
namespace {

const char* name_of(Storage storage) {
  switch (storage) {
    case Storage::scratch:
      return "scratch";
    case Storage::strip:
      return "strip";
    case Storage::temporary:
      return "temporary";
    case Storage::kept:
      return "kept";
    case Storage::none:
      break;
  }
  return "gradient";
}

const char* name_of(StepKind kind) {
  switch (kind) {
    case StepKind::linear:
      return "linear";
    case StepKind::outer_product:
      return "outer product";
    case StepKind::matmul:
      return "matmul";
    case StepKind::custom:
      return "custom";
    case StepKind::program:
      break;
  }
  return "program";
}

/// The rows' data, if there is any. A float32 constant that all rows share is shown as its value.
std::string print_data(const Code& code, ValueId id) {
  const Instruction& instruction = code[id];
  if (is_view(instruction.op) || instruction.data_words() == 0) return "";
  const auto words = code.data(id);
  const bool is_number = instruction.op == Op::full || has_trait(instruction.op, kNumber);
  if (is_number && !is_wide(instruction.attributes.dtype) &&
      std::ranges::count(words, words.front()) == std::ssize(words)) {
    return fmt::format(", value {}", std::bit_cast<float>(words.front()));
  }
  return fmt::format(", data {}", fmt::join(words, " "));
}

/// As in `150`, or for ragged rows `up to 150`.
std::string print_width(const Instruction& instruction) {
  return fmt::format("{}{}", instruction.is_ragged() ? "up to " : "", instruction.width);
}

struct InstructionPrinter {
  /// As in `%4 = tanh(%3)`.
  std::string instruction(ValueId id) const {
    std::vector<std::string> arguments;
    if (code[id].parameter != kNone) arguments.push_back(bindings.parameter(code[id])->name);
    for (const Operand& each : code.operands(id)) arguments.push_back(operand(each, code[id].rows));
    std::string name = info(code[id].op).name;
    if (code[id].op == Op::cell) {
      std::vector<const char*> ops;
      for (const CellStep& step : code[id].attributes.cell->steps) {
        ops.push_back(info(step.op).name);
      }
      name += fmt::format("[{}]", fmt::join(ops, " "));
    }
    return fmt::format("%{} = {}({})", id, name, fmt::join(arguments, ", "));
  }

  std::string operand(const Operand& operand, std::uint32_t rows) const {
    switch (operand.kind) {
      case Operand::Kind::view:
        return rectangle(operand, rows);
      case Operand::Kind::repeat:
        return rectangle(operand, 1);
      case Operand::Kind::gather:
        if (!spells_out_lists) return fmt::format("gather({})", operand.width);
        return fmt::format("gather{{{}}}", refs(code.listed_refs(operand, rows), operand));
      case Operand::Kind::lists:
        break;
    }
    if (!spells_out_lists) {
      return fmt::format("lists({} terms)", code.listed_refs(operand, rows).size());
    }
    std::string text = "lists";
    for (std::uint32_t row = 0; row < rows; ++row) {
      text += fmt::format("{{{}}}", refs(code.list(operand, row), operand));
    }
    return text;
  }

  /// A value's name, followed by the rows and columns that are read unless those are all.
  std::string rectangle(const Operand& operand, std::uint32_t rows) const {
    const auto [id, row, column] = operand.first;
    if (rows == code[id].rows && operand.width == code[id].width) return value(id);
    return fmt::format("{}[{}:{}, {}:{}]", value(id), row, row + rows, column,
                       column + operand.width);
  }

  /// Each with its row, and with its columns unless it reads all.
  std::string refs(std::span<const Ref> listed, const Operand& operand) const {
    std::vector<std::string> texts;
    for (const auto& [id, row, unshifted] : listed) {
      const std::uint32_t column = unshifted + operand.first.column;
      const std::string columns = operand.width == code[id].width
                                      ? ""
                                      : fmt::format(", {}:{}", column, column + operand.width);
      texts.push_back(fmt::format("{}[{}{}]", value(id), row, columns));
    }
    return fmt::to_string(fmt::join(texts, " "));
  }

  std::string value(ValueId id) const {
    if (code[id].op == Op::input) return "inputs";
    if (code[id].op == Op::stored) return "stored";
    return is_view(code[id].op) ? bindings.parameter(code[id])->name : fmt::format("%{}", id);
  }

  const Code& code;
  const Bindings& bindings;
  bool spells_out_lists;
};

}  // namespace

std::string print_code(const Code& code, const Bindings& bindings, ValueId first) {
  const InstructionPrinter printer{code, bindings, true};
  std::string text;
  for (const ValueId id : IdRange<ValueId>{first, code.end_id()}) {
    if (id > first && code[id].phase != code[id - 1].phase) text += "next phase\n";
    text +=
        fmt::format("{}  {} x {}", printer.instruction(id), code[id].rows, print_width(code[id]));
    text += print_data(code, id);
    if (code[id].after != kNone) text += fmt::format(", after %{}", code[id].after);
    text += '\n';
  }
  return text;
}

std::string print_values(std::span<const ValueId> values) {
  return values.empty() ? "" : fmt::format("%{}", fmt::join(values, " %"));
}

std::string print_steps(const Plan& plan) {
  std::string text;
  for (const StepId id : plan.steps.ids()) {
    const Step& step = plan.steps[id];
    text += fmt::format("step {}: {}, {} rows:", id, name_of(step.kind), step.rows);
    for (const Placement& each : plan.placements_of(step)) text += fmt::format(" %{}", each.value);
    text += '\n';
  }
  return text;
}

std::string print_memory(const Plan& plan) {
  std::string text;
  for (const StepId id : plan.steps.ids()) {
    std::vector<std::string> places;
    for (const auto& [value, storage, offset] : plan.placements_of(plan.steps[id])) {
      places.push_back(fmt::format("%{} {}", value, name_of(storage)));
      if (storage != Storage::none) places.back() += fmt::format("+{}", offset);
    }
    text += fmt::format("step {}: {}\n", id, fmt::join(places, ", "));
  }
  return text;
}

std::string print_edges(const Plan& plan) {
  std::string text;
  for (const StepId id : plan.steps.ids()) {
    const auto successors = plan.successors_of(plan.steps[id]);
    if (!successors.empty()) text += fmt::format("step {} -> {}\n", id, fmt::join(successors, " "));
  }
  return text;
}

std::string print_plan(const Executable& executable) {
  const auto& [code, plan, bindings] = executable;
  const InstructionPrinter printer{code, bindings, false};
  std::string text;
  for (const StepId id : plan.steps.ids()) {
    const Step& step = plan.steps[id];
    text += fmt::format("step {}: {} rows", id, step.rows);
    if (step.successor_count > 0) {
      text += fmt::format(", before {}", fmt::join(plan.successors_of(step), " "));
    }
    text += '\n';
    for (const auto& [value, storage, offset] : plan.placements_of(step)) {
      text += fmt::format("  {}  width {}, {}\n", printer.instruction(value),
                          print_width(code[value]), name_of(storage));
    }
  }
  return text;
}

}  // namespace copse::detail
