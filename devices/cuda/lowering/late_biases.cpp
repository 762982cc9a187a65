#include "devices/cuda/lowering/late_biases.h"

#include <algorithm>

#include "runtime/ir/views.h"

namespace copse::detail::cuda {

void LateBiases::find(const Code& code, const Plan& plan, const Deliveries& deliveries) {
  for (const ValueId product : products_) {
    is_unread_[product] = false;
    adders_[product] = kNone;
  }
  products_.clear();
  additions_.clear();
  edges_.clear();
  if (adders_.size() < code.size()) {
    is_unread_.resize(code.size());
    adders_.resize(code.size(), kNone);
  }
  for (const StepId id : plan.steps.ids()) {
    note_reader(code, plan, id);
    const Step& step = plan.steps[id];
    if (step.kind != StepKind::linear) continue;
    // A launch that must pack the input may as well lay out the bias.
    const LinearView first(code, plan.leader(step));
    if (first.depth == 0 ||
        (!deliveries.needs_no_packing(first.inputs) && !deliveries.input_of(id))) {
      continue;
    }
    for (const Placement& each : plan.placements_of(step)) {
      if (!code[each.value].has_bias || code[each.value].width > kWidestWholeRow) continue;
      products_.push_back(each.value);
      is_unread_[each.value] = true;
    }
  }
}

std::span<const LateBiases::Addition> LateBiases::additions_by(StepId step) const {
  return std::ranges::equal_range(additions_, step, {}, &Addition::step);
}

void LateBiases::note_reader(const Code& code, const Plan& plan, StepId reader) {
  const Step& step = plan.steps[reader];
  const auto for_reads = [&](const auto& visit) {
    for (const Placement& each : plan.placements_of(step)) {
      for (const Read& read : code.reads(each.value)) visit(read);
    }
  };
  // A block may add to only the rows that it reads, and no other block may read those.
  const bool can_add = is_narrow_program(code, plan, step);
  for_reads([&](const Read& read) {
    if (!can_add || !read.aligned) is_unread_[read.value] = false;
  });
  for_reads([&](const Read& read) {
    StepId& adder = adders_[read.value];
    if (is_unread_[read.value]) {
      is_unread_[read.value] = false;
      adder = reader;
      additions_.push_back({reader, read.value});
    } else if (adder != kNone && adder != reader) {
      edges_.push_back({adder, reader});
    }
  });
}

}  // namespace copse::detail::cuda
