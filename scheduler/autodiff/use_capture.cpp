#include "scheduler/autodiff/use_capture.h"

#include "runtime/ir/views.h"
#include "runtime/tape/cell.h"

namespace copse::detail {

void UseCapture::begin(std::span<const ValueId> reached) {
  for (const ValueId id : reached) {
    const ParameterId parameter = code_[id].parameter;
    if (parameter == kNone || !tape_.parameters[parameter].has_observed_uses()) continue;
    reports_.try_emplace(parameter, UseReport{.has_samples = tape_.provenance.has_samples()});
  }
}

void UseCapture::note_other_use(ParameterId parameter) {
  if (const auto found = reports_.find(parameter); found != reports_.end()) {
    found->second.used_otherwise = true;
  }
}

void UseCapture::note(const Primal& primal) {
  if (reports_.empty()) return;
  const auto nodes = code_.nodes(primal.instruction);
  // The parameter, if any, that this instruction reads as part of a use: a bias or a table.
  ValueId part_of_use = kNone;
  if (is_linear(primal.instruction.op)) {
    part_of_use = note_product(primal);
  } else if (are_lookups(primal, nodes)) {
    part_of_use = note_lookups(primal);
  }
  const auto note_read = [&](Ref ref) {
    const Instruction& source = code_[ref.value];
    if (is_view(source.op) && source.needs_gradient && ref.value != part_of_use) {
      note_other_use(source.parameter);
    }
  };
  for (const Operand& operand : primal.operands) {
    // A view or a repeat reads one value in all its rows, so its first row tells enough.
    const std::uint32_t rows = operand.first.value == kNone ? primal.instruction.rows : 1;
    for (std::uint32_t row = 0; row < rows; ++row) code_.for_refs(operand, row, note_read);
  }
}

bool UseCapture::are_lookups(const Primal& primal, std::span<const NodeId> nodes) const {
  if (nodes.empty() || primal.instruction.op != Op::copy) return false;
  const Signature& signature = tape_.signature_of(nodes.front());
  if (const std::uint16_t op = primal.instruction.origin.cell_op; op != Origin::kNoCellOp) {
    return signature.cell->ops[CellOpId(op)].literal != kNone;
  }
  const ParameterId table = signature.parameter;
  return table != kNone && primal.instruction.width == tape_.parameters[table].state->width;
}

ValueId UseCapture::note_product(const Primal& primal) {
  const LinearView linear(primal.instruction, primal.operands);
  if (primal.instruction.attributes.flow != Flow::always ||
      !tape_.parameters[linear.weight].has_observed_uses()) {
    return kNone;
  }
  Uses uses{linear.transposed ? UseKind::transposed : UseKind::product};
  ValueId bias = kNone;
  if (linear.bias != nullptr && code_[linear.bias->first.value].needs_gradient) {
    bias = linear.bias->first.value;
    uses.bias = tape_.parameters[code_[bias].parameter].state.get();
  }
  copy_uses(linear.weight, std::move(uses), primal, linear.inputs);
  return bias;
}

// Merging has made these lookups a copy of rows of the table.
ValueId UseCapture::note_lookups(const Primal& primal) {
  const Operand& rows = primal.operands.front();
  const ValueId table = code_.ref(rows, 0).value;
  Uses uses{UseKind::lookup};
  for (std::uint32_t row = 0; row < primal.instruction.rows; ++row) {
    uses.table_rows.push_back(code_.ref(rows, row).row);
  }
  copy_uses(code_[table].parameter, std::move(uses), primal, {});
  return table;
}

void UseCapture::copy_uses(ParameterId weight, Uses uses, const Primal& primal,
                           std::span<const Operand> inputs) {
  if (!tape_.parameters[weight].has_observed_uses()) return;
  const Instruction& instruction = primal.instruction;
  const auto nodes = code_.nodes(instruction);
  // Then it was merged before the observer came, and one row may stand for several uses.
  if (nodes.empty()) return note_other_use(weight);

  for (const NodeId node : nodes) uses.samples.push_back(tape_.provenance.sample_of(node));
  std::vector<Operand> parts{primal.upstream};
  parts.insert(parts.end(), inputs.begin(), inputs.end());
  Instruction copy{
      .op = Op::cat, .rows = instruction.rows, .width = 0, .origin = instruction.origin};
  for (const Operand& part : parts) copy.width += part.width;
  copies_.push_back(code_.append(copy, parts));
  uses_.emplace_back(weight, std::move(uses));
}

void UseCapture::report(DeviceContext& context) {
  for (std::size_t i = 0; i < copies_.size(); ++i) {
    auto& [weight, uses] = uses_[i];
    uses.vectors.resize(uses.samples.size() * code_[copies_[i]].width);
    context.read(code_, {copies_[i], 0, 0}, std::as_writable_bytes(std::span(uses.vectors)));
    reports_[weight].uses.push_back(std::move(uses));
  }
  for (const auto& [id, report] : reports_) {
    tape_.parameters[id].state->observers.notify(&BackwardObserver::on_uses, report);
  }
}

}  // namespace copse::detail
