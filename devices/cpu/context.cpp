#include "devices/cpu/context.h"

#include <algorithm>

#include "devices/cpu/packing.h"

namespace copse::detail {

DeviceCalls HostContext::run(const Tape& tape, const Code& code, const Plan& plan) {
  if (plan.temporary_floats > temporaries_.size()) {
    temporaries_.reserve(with_slack(plan.temporary_floats));
  }
  const auto allocate = [](std::size_t floats) { return Buffer(floats); };
  float* kept = kept_.make_room(plan.kept_floats, allocate).data();
  kept += kept_.used();
  bindings_.resize(code.size());
  swept_forwards_.resize(tape.parameter_count());
  for (const Placement& placement : plan.placements) bind(tape, code, placement, kept);
  loop_.run(code, plan, StepRunner(kernels_, code, plan, bindings_));
  return {};
}

void HostContext::read(const Tape& tape, const Code& code, Ref from, std::span<std::byte> bytes) {
  bindings_.resize(code.size());
  if (is_view(code[from.value].op)) bind_view(tape, code, from.value);
  const Binding& binding = bindings_[from.value];
  const float* first = binding.base + from.row * binding.stride + from.column;
  std::copy_n(reinterpret_cast<const std::byte*>(first), bytes.size(), bytes.data());
}

void HostContext::bind(const Tape& tape, const Code& code, const Placement& placement,
                       float* kept) {
  const Instruction& instruction = code[placement.value];
  for (const Read& read : code.reads(placement.value)) {
    if (is_view(code[read.value].op)) bind_view(tape, code, read.value);
  }
  Binding& binding = bindings_[placement.value];
  binding = {.stride = instruction.width};
  switch (placement.storage) {
    case Storage::none:
      break;
    case Storage::scratch:
      binding.in_scratch = true;
      binding.scratch_offset = placement.offset;
      break;
    case Storage::temporary:
      binding.base = temporaries_.data() + placement.offset;
      break;
    case Storage::kept:
      binding.base = kept + placement.offset;
      break;
  }

  if (instruction.parameter == kNone) return;
  ParameterState& parameter = *tape.parameter(instruction.parameter).state;
  binding.parameter = &parameter;
  if (is_accumulation(instruction.op)) {
    binding.completes_gradient = true;
    if (instruction.after != kNone) bindings_[instruction.after].completes_gradient = false;
    const auto rows = accumulated_rows(code, placement.value, parameter);
    return rows.empty() ? parameter.fetch_gradient().touch_all()
                        : parameter.fetch_gradient().touch(rows);
  }
  parameter.fetch_values();
  // A weight is swept to and fro, so that a sweep starts with what the last one left in cache.
  binding.backwards = swept_forwards_[instruction.parameter];
  swept_forwards_[instruction.parameter].flip();
  if (kernels_.panel_width() > 0) {
    binding.panels =
        packed_weight(parameter, kernels_.panel_width(), instruction.op == Op::linear_transposed);
  }
}

void HostContext::bind_view(const Tape& tape, const Code& code, ValueId id) {
  auto* base = const_cast<float*>(host_view(tape, code[id]));  // Only ever read.
  bindings_[id] = {.base = base, .stride = code[id].width};
}

}  // namespace copse::detail
