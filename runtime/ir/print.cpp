#include "runtime/ir/print.h"

#include <map>
#include <stdexcept>

#include <fmt/format.h>

namespace copse::detail {
namespace {

std::string name_of(const Tape& tape, const Code& code, ValueId id) {
  if (code[id].op == Op::input) return "inputs";
  if (is_view(code[id].op)) return tape.parameter(code[id].parameter).state->name;
  return fmt::format("%{}", id);
}

std::string describe(const Tape& tape, const Code& code, const Operand& operand,
                     std::uint32_t rows) {
  if (operand.kind == Operand::Kind::gather) return fmt::format("gather({})", operand.width);
  if (operand.kind == Operand::Kind::lists) {
    return fmt::format("lists({} terms)", code.listed_refs(operand, rows).size());
  }
  const auto [value, row, column] = operand.first;
  const std::uint32_t end = row + (operand.kind == Operand::Kind::view ? rows : 1);
  if (end - row == code[value].rows && operand.width == code[value].width) {
    return name_of(tape, code, value);
  }
  return fmt::format("{}[{}:{}, {}:{}]", name_of(tape, code, value), row, end, column,
                     column + operand.width);
}

const char* name_of(Storage storage) {
  switch (storage) {
    case Storage::scratch:
      return "scratch";
    case Storage::temporary:
      return "temporary";
    case Storage::kept:
      return "kept";
    case Storage::none:
      break;
  }
  return "gradient";
}

/// A value of the plan, and the steps that touch it.
struct Use {
  Placement placement;
  std::size_t end;
  StepId writer;
  std::vector<StepId> readers;
};

/// For each step, whether a path leads from it to each other.
std::vector<std::vector<bool>> find_paths(const Plan& plan) {
  const std::size_t count = plan.steps.size();
  std::vector reaches(count, std::vector<bool>(count));
  for (StepId from = 0; from < count; ++from) {
    for (StepId via = from; via < count; ++via) {
      if (via != from && !reaches[from][via]) continue;
      for (const StepId to : plan.successors_of(plan.steps[via])) reaches[from][to] = true;
    }
  }
  return reaches;
}

void require(bool condition, ValueId value, const char* fault) {
  if (!condition) throw std::logic_error(fmt::format("faulty plan: %{} {}", value, fault));
}

}  // namespace

std::string describe(const Tape& tape, const Code& code, const Plan& plan) {
  std::string text;
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    text += fmt::format("step {}: {} rows", id, step.rows);
    if (step.successor_count > 0) {
      text += fmt::format(", before {}", fmt::join(plan.successors_of(step), " "));
    }
    text += '\n';
    for (const Placement& placement : plan.placements_of(step)) {
      const Instruction& instruction = code[placement.value];
      std::vector<std::string> arguments;
      if (instruction.parameter != kNone) {
        arguments.push_back(tape.parameter(instruction.parameter).state->name);
      }
      for (const Operand& operand : code.operands(placement.value)) {
        arguments.push_back(describe(tape, code, operand, instruction.rows));
      }
      text +=
          fmt::format("  %{} = {}({})  width {}, {}\n", placement.value, info(instruction.op).name,
                      fmt::join(arguments, ", "), instruction.width, name_of(placement.storage));
    }
  }
  return text;
}

void verify(const Code& code, const Plan& plan) {
  const auto reaches = find_paths(plan);
  std::map<ValueId, Use> uses;
  for (StepId step = 0; step < plan.steps.size(); ++step) {
    for (const Placement& placement : plan.placements_of(plan.steps[step])) {
      const ValueId id = placement.value;
      require(code[id].rows == plan.steps[step].rows, id, "has other rows than its step");
      require(uses[id].readers.empty(), id, "is read before it is written");
      uses[id] = {placement, placement.offset + std::size_t{code[id].rows} * code[id].width, step};
      for (const Read& read : code.reads(id)) {
        // A value of an earlier plan gets an entry with no placement.
        Use& source = uses.try_emplace(read.value, Use{.writer = kNone}).first->second;
        source.readers.push_back(step);
        if (source.writer == step) {
          require(read.aligned, id, "reads across rows within its step");
        } else if (source.writer != kNone) {
          require(source.placement.storage != Storage::scratch, id, "reads another's scratch");
          require(reaches[source.writer][step], id, "may run before its operand");
        }
      }
    }
  }
  std::erase_if(uses, [](const auto& entry) {
    const Use& use = entry.second;
    return use.placement.storage != Storage::temporary || use.end == use.placement.offset;
  });
  for (const auto& [earlier_id, earlier] : uses) {
    for (const auto& [later_id, later] : uses) {
      if (earlier_id == later_id || earlier.writer > later.writer) continue;
      if (earlier.end <= later.placement.offset || later.end <= earlier.placement.offset) continue;
      for (const StepId reader : earlier.readers) {
        require(reaches[reader][later.writer], later_id, "may overwrite a value still in use");
      }
    }
  }
}

}  // namespace copse::detail
