#include "scheduler/autodiff/use_capture.h"

namespace copse::detail {

bool UseCapture::begin() {
  copies_.clear();
  uses_.clear();
  used_otherwise_.clear();
  for (ParameterId id = 0; id < tape_.parameter_count(); ++id) {
    if (tape_.parameter(id).logged()) return true;
  }
  return false;
}

void UseCapture::note(ValueId id, const Primal& primal) {
  const Instruction& instruction = primal.instruction;
  ValueId accounted_for = kNone;
  if (is_linear(instruction.op)) {
    Uses uses{instruction.op == Op::linear ? UseKind::product : UseKind::transposed};
    auto inputs = primal.operands;
    const bool is_use = instruction.attributes.flow == Flow::always &&
                        tape_.parameter(instruction.parameter).logged();
    if (instruction.has_bias) {
      const ValueId bias = inputs.back().first.value;
      inputs = inputs.first(inputs.size() - 1);
      if (is_use && code_[bias].needs_gradient) {
        accounted_for = bias;
        uses.bias = tape_.parameter(code_[bias].parameter).state.get();
      }
    }
    if (is_use) copy_uses(instruction.parameter, std::move(uses), primal, inputs);
  } else if (is_lookup(instruction)) {
    accounted_for = code_.ref(primal.operands[0], 0).value;
    Uses uses{UseKind::lookup};
    for (std::uint32_t row = 0; row < instruction.rows; ++row) {
      uses.table_rows.push_back(code_.ref(primal.operands[0], row).row);
    }
    copy_uses(code_[accounted_for].parameter, std::move(uses), primal, {});
  }
  for (const Read& read : code_.reads(id)) {
    const Instruction& source = code_[read.value];
    if (is_view(source.op) && source.needs_gradient && read.value != accounted_for) {
      used_otherwise_.push_back(source.parameter);
    }
  }
}

void UseCapture::copy_uses(ParameterId weight, Uses uses, const Primal& primal,
                           std::span<const Operand> inputs) {
  if (!tape_.parameter(weight).logged()) return;
  const Instruction& instruction = primal.instruction;
  // It was merged before the log began, so one row may stand for several uses.
  if (instruction.origin.first_node == kNone) return used_otherwise_.push_back(weight);

  for (const NodeId node :
       std::span(code_.nodes).subspan(instruction.origin.first_node, instruction.rows)) {
    uses.samples.push_back(tape_.sample_of(node));
  }
  std::vector<Operand> parts{primal.upstream};
  parts.insert(parts.end(), inputs.begin(), inputs.end());
  Instruction copy{
      .op = Op::cat, .rows = instruction.rows, .width = 0, .origin = instruction.origin};
  for (const Operand& part : parts) copy.width += part.width;
  copies_.push_back(code_.append(copy, parts));
  uses_.emplace_back(weight, std::move(uses));
}

bool UseCapture::is_lookup(const Instruction& instruction) const {
  const std::uint32_t first = instruction.origin.first_node;
  return first != kNone && tape_.signature_of(code_.nodes[first]).op == Op::lookup;
}

void UseCapture::deliver(DeviceContext& context) {
  const auto log_of = [&](ParameterId id) {
    const ParameterUse& use = tape_.parameter(id);
    return use.frozen ? nullptr : use.state->use_log.lock();
  };
  for (std::size_t i = 0; i < copies_.size(); ++i) {
    auto& [weight, uses] = uses_[i];
    const auto log = log_of(weight);
    if (!log) continue;
    uses.vectors.resize(uses.samples.size() * code_[copies_[i]].width);
    context.read(tape_, code_, {copies_[i], 0, 0}, std::as_writable_bytes(std::span(uses.vectors)));
    for (std::uint64_t& sample : uses.samples) sample |= std::uint64_t{log->passes} << 32U;
    log->uses.push_back(std::move(uses));
  }
  for (const ParameterId id : used_otherwise_) {
    if (const auto log = log_of(id)) log->used_otherwise = true;
  }
  for (ParameterId id = 0; id < tape_.parameter_count(); ++id) {
    if (const auto log = log_of(id)) {
      log->has_samples |= tape_.has_samples();
      ++log->passes;
    }
  }
}

}  // namespace copse::detail
