#include "devices/cuda/lowering/deliveries.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/ir/views.h"
#include "runtime/support/buffer.h"

namespace copse::detail::cuda {
namespace {

/// Calls `visit(what it reads, its width, the element of the packed matrix where it goes)` for each
/// part of each row of a product's input.
template <class Visit>
void for_input_parts(const Code& code, ValueId product, Factors factors, const Visit& visit) {
  const LinearView linear(code, product);
  const std::size_t stride = factors.stride(linear.depth);
  std::size_t column = 0;
  for (const Operand& part : linear.inputs) {
    code.with_refs(part, [&](const auto ref_of) {
      for (std::uint32_t row = 0; row < code[product].rows; ++row) {
        visit(ref_of(row), part.width, row * stride + column);
      }
    });
    column += part.width;
  }
}

}  // namespace

bool is_narrow_program(const Code& code, const Plan& plan, const Step& step) {
  return step.kind == StepKind::program &&
         std::ranges::all_of(plan.placements_of(step), [&](const Placement& each) {
           return code[each.value].width <= kWidestWholeRow && !code[each.value].is_ragged();
         });
}

// A counting sort of the deliveries by the row that makes them.
void Deliveries::find(const Code& code, const Plan& plan) {
  constexpr std::size_t kMostFloats = std::size_t{1} << 24U;  // Later products pack for themselves.
  list_sources(code, plan);
  floats_ = 0;
  inputs_.assign(plan.steps.size(), std::nullopt);
  for (const StepId id : plan.steps.ids()) {
    const Step& step = plan.steps[id];
    if (step.kind != StepKind::linear) continue;
    const LinearView linear(code, plan.leader(step));
    const std::size_t size =
        round_up(step.rows * factors_.floats_per_row(linear.depth), kFloatsPerLine);
    if (needs_no_packing(linear.inputs) || size == 0 || floats_ + size > kMostFloats) continue;
    if (try_counting(code, plan.leader(step))) inputs_[id] = std::exchange(floats_, floats_ + size);
  }

  std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
  deliveries_.resize(starts_.back());
  for (const StepId id : plan.steps.ids()) {
    const std::optional<std::size_t> input = inputs_[id];
    if (!input) continue;
    for_input_parts(code, plan.leader(plan.steps[id]), factors_,
                    [&](Ref from, std::uint32_t width, std::size_t offset) {
                      deliveries_[--starts_[first_rows_[from.value] + from.row]] = {
                          advance(offset * factors_.element_bytes(), *input), from.column, width};
                    });
  }
}

std::span<const std::uint32_t> Deliveries::starts_of(ValueId value, std::uint32_t rows) const {
  if (first_rows_[value] == kNone) return {};
  const auto starts = std::span(starts_).subspan(first_rows_[value], rows + 1);
  return starts.front() == starts.back() ? starts.first(0) : starts;
}

void Deliveries::list_sources(const Code& code, const Plan& plan) {
  for (const ValueId value : sources_) first_rows_[value] = kNone;
  sources_.clear();
  if (first_rows_.size() < code.size()) first_rows_.resize(code.size(), kNone);
  std::size_t rows = 0;
  for (const Step& step : plan.steps) {
    if (!is_narrow_program(code, plan, step)) continue;
    for (const auto& [value, storage, offset] : plan.placements_of(step)) {
      if (storage != Storage::kept && storage != Storage::temporary) continue;
      sources_.push_back(value);
      first_rows_[value] = narrow(std::exchange(rows, rows + step.rows));
    }
  }
  starts_.assign(rows + 1, 0);
}

// Counts a product's deliveries into `starts_`, unless one of them is impossible or too slow.
bool Deliveries::try_counting(const Code& code, ValueId product) {
  constexpr std::uint32_t kMostPerRow = 256;  // One block makes them, one after another.
  bool suits = true;
  const auto count_by = [&](std::uint32_t change) {
    for_input_parts(code, product, factors_,
                    [&](Ref from, std::uint32_t width, std::size_t /*offset*/) {
                      const std::uint32_t first_row = first_rows_[from.value];
                      if (first_row == kNone || from.column + width > code[from.value].width) {
                        suits = false;
                        return;
                      }
                      std::uint32_t& count = starts_[first_row + from.row];
                      count += change;
                      suits = suits && count <= kMostPerRow;
                    });
  };
  count_by(1);
  if (!suits) count_by(UINT32_MAX);  // It wraps around, and so takes the counts back.
  return suits;
}

}  // namespace copse::detail::cuda
