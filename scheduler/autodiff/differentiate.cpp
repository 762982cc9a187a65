#include "scheduler/autodiff/differentiate.h"

#include <algorithm>

namespace copse::detail {

std::span<const ValueId> Differentiator::run(Ref loss, DType dtype, UseCapture* capture) {
  shares_.reset();
  weight_uses_.clear();
  use_operands_.clear();
  accumulations_.clear();
  last_accumulation_.clear();
  watched_.clear();

  shares_.add(loss, floats_per_element(dtype), emit_seed(loss, dtype));
  for (ValueId id = loss.value + 1; id-- > 0;) {
    if (id < loss.value && code_[id].phase != code_[id + 1].phase) code_.begin_phase();
    if (shares_.has_any(id)) differentiate(id, capture);
  }

  std::ranges::sort(weight_uses_, {},
                    [](const WeightUse& use) { return std::pair(use.weight, use.first_operand); });
  for (auto first = weight_uses_.begin(); first != weight_uses_.end();) {
    const auto last =
        std::ranges::upper_bound(first, weight_uses_.end(), first->weight, {}, &WeightUse::weight);
    emit_weight_gradient({std::exchange(first, last), last});
  }
  return accumulations_;
}

Ref Differentiator::emit_seed(Ref loss, DType dtype) {
  Instruction one{.op = Op::full,
                  .rows = 1,
                  .width = floats_per_element(dtype),
                  .first_word = code_.repeat_words(fill_pattern(1, dtype), 1),
                  .attributes = {.dtype = dtype}};
  // No gradient may be added until the forward pass has accepted all its values.
  for (ValueId id = 0; id <= loss.value; ++id) {
    if (can_refuse(code_[id].op)) one.after = loss.value;
  }
  return code_.emit(one, {}).first;
}

void Differentiator::differentiate(ValueId id, UseCapture* capture) {
  const auto rows = shares_.live_rows(id);
  Primal primal{.instruction = code_[id], .result = code_.whole(id)};
  if (is_view(primal.instruction.op)) {
    const Operand gradient = shares_.total(id, {});
    const std::uint32_t first_word = narrow(code_.words.size());
    code_.words.insert(code_.words.end(), rows.begin(), rows.end());
    return emit_accumulation({.op = Op::accumulate,
                              .rows = narrow(rows.size()),
                              .width = gradient.width,
                              .first_word = first_word,
                              .parameter = primal.instruction.parameter},
                             {&gradient, 1});
  }

  // A copy, since appending moves the code's own.
  operands_.assign(code_.operands(id).begin(), code_.operands(id).end());
  primal.operands = operands_;
  if (rows.size() < primal.instruction.rows) drop_dead_rows(primal, rows);
  primal.upstream = shares_.total(id, primal.instruction.origin);
  if (primal.instruction.op == Op::watch) {
    watched_.push_back(code_.append(primal.instruction, {&primal.upstream, 1}));
  }
  if (is_linear(primal.instruction.op) && primal.instruction.attributes.flow == Flow::always) {
    note_weight_use(primal);
  }
  if (capture != nullptr) capture->note(id, primal);
  pass_to_operands(primal, rows);
}

// Giving them a zero gradient instead would let an infinity in a row that the loss ignores turn the
// weights' gradients into NaN.
void Differentiator::drop_dead_rows(Primal& primal, std::span<const std::uint32_t> rows) {
  const auto take = [&](auto& array, std::uint32_t first, std::size_t per_row) {
    const std::uint32_t taken = narrow(array.size());
    for (const std::uint32_t row : rows) {
      for (std::size_t i = 0; i < per_row; ++i) array.push_back(array[first + row * per_row + i]);
    }
    return taken;
  };
  Instruction& instruction = primal.instruction;
  instruction.rows = narrow(rows.size());
  instruction.first_word =
      take(code_.words, instruction.first_word, info(instruction.op).data_words);
  if (std::uint32_t& first_node = instruction.origin.first_node; first_node != kNone) {
    first_node = take(code_.nodes, first_node, 1);
  }
  primal.result = code_.take_rows(primal.result, rows);
  for (Operand& operand : operands_) {
    if (operand.kind != Operand::Kind::lists) operand = code_.take_rows(operand, rows);
  }
}

void Differentiator::pass_to_operands(const Primal& primal, std::span<const std::uint32_t> rows) {
  GradientRules rules(code_, primal);
  for (std::size_t i = 0; i < primal.operands.size(); ++i) {
    const Operand& operand = primal.operands[i];
    if (operand.kind == Operand::Kind::lists) {
      const Operand gradient = rules.gradient_of(i);
      for (std::uint32_t slot = 0; slot < rows.size(); ++slot) {
        for (const Ref& term : code_.list(operand, rows[slot])) {
          shares_.add(term, operand.width, code_.ref(gradient, slot));
        }
      }
    } else if (needs_gradient(operand, primal.instruction.rows)) {
      shares_.add(operand, primal.instruction.rows, rules.gradient_of(i));
    }
  }
}

bool Differentiator::needs_gradient(const Operand& operand, std::uint32_t rows) const {
  const auto needs = [&](const Ref& ref) { return code_[ref.value].needs_gradient; };
  return needs(code_.ref(operand, 0)) ||
         std::ranges::any_of(code_.listed_refs(operand, rows), needs);
}

void Differentiator::note_weight_use(const Primal& primal) {
  const Instruction& linear = primal.instruction;
  const auto parts = primal.operands.first(primal.operands.size() - (linear.has_bias ? 1 : 0));
  Dims dims = linear.attributes.dims;
  const std::uint32_t first = narrow(use_operands_.size());
  use_operands_.push_back(primal.upstream);
  use_operands_.insert(use_operands_.end(), parts.begin(), parts.end());
  if (linear.op == Op::linear_transposed) {  // Its input is never in parts.
    std::swap(dims.k, dims.n);
    std::swap(use_operands_[first], use_operands_.back());
  }
  weight_uses_.push_back(
      {linear.parameter, linear.origin.bucket, dims, linear.rows, first, narrow(1 + parts.size())});
}

// One product over the rows of all uses. They may have cut their inputs differently, so it cuts
// wherever any of them did.
void Differentiator::emit_weight_gradient(std::span<const WeightUse> uses) {
  Instruction outer{.op = Op::accumulate_outer,
                    .rows = 0,
                    .width = 0,
                    .parameter = uses.front().weight,
                    .attributes = {.dims = uses.front().dims},
                    .origin = {.bucket = uses.front().bucket}};
  cuts_.assign(1, 0);
  for (const WeightUse& use : uses) {
    outer.rows += use.rows;
    std::uint32_t column = 0;
    for (const Operand& operand :
         std::span(use_operands_).subspan(use.first_operand, use.operand_count)) {
      column += operand.width;
      const auto place = std::ranges::lower_bound(cuts_, column);
      if (place == cuts_.end() || *place != column) cuts_.insert(place, column);
    }
  }
  operands_.clear();
  for (std::size_t i = 1; i < cuts_.size(); ++i) {
    operands_.push_back(stack_columns(uses, cuts_[i - 1], cuts_[i]));
  }
  if (uses.front().dims.k > 0 && uses.front().dims.n > 0) emit_accumulation(outer, operands_);
}

// Columns count across a use's operands laid side by side.
Operand Differentiator::stack_columns(std::span<const WeightUse> uses, std::uint32_t begin,
                                      std::uint32_t end) {
  const std::uint32_t first = narrow(code_.refs.size());
  for (const WeightUse& use : uses) {
    const Operand* operand = &use_operands_[use.first_operand];
    std::uint32_t column = begin;
    while (column >= operand->width) column -= operand++->width;
    const Operand part = operand->columns(column, end - begin);
    for (std::uint32_t row = 0; row < use.rows; ++row) code_.refs.push_back(code_.ref(part, row));
  }
  return code_.close_operand(first, end - begin);
}

void Differentiator::emit_accumulation(Instruction instruction, std::span<const Operand> operands) {
  if (last_accumulation_.size() <= instruction.parameter) {
    last_accumulation_.resize(instruction.parameter + 1, kNone);
  }
  instruction.after = std::exchange(last_accumulation_[instruction.parameter], code_.size());
  accumulations_.push_back(code_.append(instruction, operands));
}

}  // namespace copse::detail
