#include "scheduler/execution/checks.h"

#include <algorithm>
#include <cmath>

#include "runtime/support/fail.h"

namespace copse::detail {

namespace {

std::vector<double> read_rows(const Code& code, ValueId id, DeviceContext& context) {
  const std::size_t floats = std::size_t{code[id].rows} * code[id].width;
  return with_element(code[id].attributes.dtype, [&]<class T>(T) {
    std::vector<T> values(floats * sizeof(float) / sizeof(T));
    context.read(code, {id, 0, 0}, std::as_writable_bytes(std::span(values)));
    return std::vector<double>(values.begin(), values.end());
  });
}

}  // namespace

void check_unchanged(const Bindings& bindings, const Instruction& instruction) {
  if (instruction.parameter == kNone) return;
  const BoundParameter& bound = bindings.parameters[instruction.parameter];
  if (bound.stale()) {
    fail(has_trait(instruction.op, kDerived) ? "backward" : info(instruction.op).name,
         "parameter '{}' has changed since this was recorded; evaluate before the update, or "
         "record it again",
         bound.state->name);
  }
}

void check_unchanged(const Executable& executable) {
  const auto& [code, plan, bindings] = executable;
  for (const Placement& placement : plan.placements) {
    for (const Read& read : code.reads(placement.value)) {
      if (is_view(code[read.value].op)) check_unchanged(bindings, code[read.value]);
    }
    check_unchanged(bindings, code[placement.value]);
  }
}

void check_finite(const Tape& tape, const Executable& executable, ValueId first_gradient,
                  DeviceContext& context) {
  const auto& [code, plan, bindings] = executable;
  for (const Placement& placement : plan.placements) {
    const Instruction& instruction = code[placement.value];
    const DType dtype = instruction.attributes.dtype;
    if (placement.storage == Storage::none || !is_floating(dtype)) continue;
    const std::uint32_t width = instruction.width / floats_per_element(dtype);
    const std::vector<double> values = read_rows(code, placement.value, context);
    // An infinite constant is taken to be meant, as in `clamp(x, 0, INFINITY)`.
    const bool may_be_bound = instruction.op == Op::full;
    const auto bad = std::ranges::find_if(
        values, [&](double x) { return may_be_bound ? std::isnan(x) : !std::isfinite(x); });
    if (bad == values.end()) continue;

    const char* found = std::isnan(*bad) ? "NaN" : "an infinity";
    if (code.nodes(instruction).empty()) {
      fail("backward", "a parameter's gradient adds up to {}", found);
    }
    const auto row = static_cast<std::size_t>(bad - values.begin()) / width;
    const NodeId node = code.nodes(instruction)[row];
    const bool forward = placement.value < first_gradient;
    const Signature& signature = tape.signature_of(node);
    fail(forward ? name_of(signature.op == Op::call ? instruction.op : signature.op,
                           instruction.attributes)
                 : name_of(signature.op, signature.attributes),
         "its {} holds {} in sample {}", forward ? "result" : "gradient", found,
         tape.provenance.sample_of(node));
  }
}

void report_refusal(const RowRefused& refusal, const Tape& tape, const Code& code,
                    const Buckets& buckets) {
  const Instruction& instruction = code[refusal.value];
  const Slot slot{instruction.origin.bucket, refusal.row};
  NodeId node = buckets[slot.bucket].first_node;
  while (buckets.slot(node) != slot) ++node;
  fail(name_of(instruction.op, instruction.attributes), "{} in sample {}", refusal.what(),
       tape.provenance.sample_of(node));
}

}  // namespace copse::detail
