#include "scheduler/checks.h"

#include <algorithm>
#include <cmath>

#include "runtime/fail.h"

namespace copse::detail {

void check_unchanged(const Tape& tape, const Instruction& instruction) {
  if (instruction.parameter == kNone) return;
  const ParameterUse& use = tape.parameter(instruction.parameter);
  if (use.stale()) {
    fail(is_recorded(instruction.op) ? info(instruction.op).name : "backward",
         "parameter '{}' has changed since this was recorded; evaluate before the update, or "
         "record it again",
         use.state->name);
  }
}

void check_unchanged(const Tape& tape, const Code& code, const Plan& plan) {
  for (const Placement& placement : plan.placements) {
    for (const Read& read : code.reads(placement.value)) {
      if (is_view(code[read.value].op)) check_unchanged(tape, code[read.value]);
    }
    check_unchanged(tape, code[placement.value]);
  }
}

void check_finite(const Tape& tape, const Code& code, const Plan& plan, ValueId first_gradient,
                  DeviceContext& context) {
  std::vector<float> values;
  for (const Placement& placement : plan.placements) {
    const Instruction& instruction = code[placement.value];
    if (placement.storage == Storage::none) continue;
    values.resize(std::size_t{instruction.rows} * instruction.width);
    context.read(tape, code, {placement.value, 0, 0}, values);
    const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
    if (bad == values.end()) continue;

    const char* found = std::isnan(*bad) ? "NaN" : "an infinity";
    if (instruction.origin.first_node == kNone) {
      fail("backward", "a parameter's gradient adds up to {}", found);
    }
    const auto row = static_cast<std::size_t>(bad - values.begin()) / instruction.width;
    const NodeId node = code.nodes[instruction.origin.first_node + row];
    const bool forward = placement.value < first_gradient;
    const Op op = tape.signatures()[tape.nodes()[node].signature].op;
    fail(info(forward && op == Op::call ? instruction.op : op).name, "its {} holds {} in sample {}",
         forward ? "result" : "gradient", found, tape.sample_of(node));
  }
}

}  // namespace copse::detail
