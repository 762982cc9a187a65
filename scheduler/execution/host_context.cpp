#include "scheduler/execution/host_context.h"

#include <algorithm>

#include "ops/host/packing.h"

namespace copse::detail {
namespace {

/// Batches vary, and each new allocation must be faulted in again. Untouched pages cost nothing.
std::size_t with_slack(std::size_t floats) { return round_up(floats + floats / 2, kFloatsPerLine); }

}  // namespace

void HostContext::run(const Tape& tape, const Code& code, const Plan& plan) {
  if (plan.temporary_floats > temporaries_.size()) {
    temporaries_.reserve(with_slack(plan.temporary_floats));
  }
  float* kept = room_to_keep(plan.kept_floats);
  bindings_.resize(code.size());
  for (const Placement& placement : plan.placements) bind(tape, code, placement, kept);
  loop_.run(code, plan, StepRunner(kernels_, code, plan, bindings_));
}

void HostContext::read(const Tape& tape, const Code& code, Ref from, std::span<std::byte> bytes) {
  bindings_.resize(code.size());
  if (is_view(code[from.value].op)) bind_view(tape, code, from.value);
  const Binding& binding = bindings_[from.value];
  const float* first = binding.base + from.row * binding.stride + from.column;
  std::copy_n(reinterpret_cast<const std::byte*>(first), bytes.size(), bytes.data());
}

void HostContext::reset() {
  // The next graph gets one chunk that would have done for this one.
  if (chunks_.size() > 1) chunks_.clear();
  used_of_last_chunk_ = 0;
}

float* HostContext::room_to_keep(std::size_t floats) {
  if (chunks_.empty() || used_of_last_chunk_ + floats > chunks_.back().size()) {
    Buffer larger(std::max(with_slack(floats), next_chunk_floats_));
    if (!chunks_.empty() && used_of_last_chunk_ == 0) chunks_.pop_back();
    chunks_.push_back(std::move(larger));
    used_of_last_chunk_ = 0;
    next_chunk_floats_ = 0;
    for (const Buffer& chunk : chunks_) next_chunk_floats_ += chunk.size();
  }
  return chunks_.back().data() + used_of_last_chunk_;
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
  if (instruction.op == Op::accumulate && instruction.width != parameter.values.size()) {
    parameter.gradient.touch({&code.words[instruction.first_word], instruction.rows});
  } else if (is_accumulation(instruction.op)) {
    parameter.gradient.touch_all();
  } else if (kernels_.panel_width() > 0) {
    binding.panels =
        packed_weight(parameter, kernels_.panel_width(), instruction.op == Op::linear_transposed);
  }
}

// Anew for each use, since the tape's inputs move as they grow.
void HostContext::bind_view(const Tape& tape, const Code& code, ValueId id) {
  const Instruction& view = code[id];
  const float* base = view.op == Op::input ? tape.inputs().data()
                                           : tape.parameter(view.parameter).state->values.data();
  bindings_[id] = {.base = const_cast<float*>(base), .stride = view.width};  // Only ever read.
}

}  // namespace copse::detail
