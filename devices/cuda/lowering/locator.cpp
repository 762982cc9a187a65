#include "devices/cuda/lowering/locator.h"

namespace copse::detail::cuda {

void Locator::bind(const Executable& executable, Address kept, Address temporaries) {
  const auto& [code, plan, bindings] = executable;
  executable_ = &executable;
  code_ = &code;
  recycle(inputs_);
  recycle(lists_);
  places_.resize(code.size());
  for (const auto& [value, storage, offset] : plan.placements) {
    const Address memory = storage == Storage::kept ? kept : temporaries;
    places_[value] = storage == Storage::scratch
                         ? Place{offset, 0, Place::Kind::scratch}
                         : Place{advance(memory, offset), code[value].width};
    if (storage != Storage::scratch &&
        code.floats(value) != std::size_t{code[value].rows} * code[value].width) {
      places_[value].kind = Place::Kind::ragged;
    }
    for (const Read& read : code.reads(value)) {
      const Instruction& source = code[read.value];
      if (source.op == Op::input) {
        places_[read.value] = {0, source.width, Place::Kind::input};
      } else if (source.op == Op::stored) {
        places_[read.value] = {.kind = Place::Kind::stored};
      } else if (is_view(source.op)) {
        places_[read.value] = {weight(read.value), source.width};
      }
    }
  }
}

Rows Locator::rows(const Operand& operand, std::uint32_t rows) {
  if (needs_list(operand)) return {upload_list(operand, rows), 0, Rows::Kind::listed};
  const Place& place = places_[operand.first.value];
  if (place.kind == Place::Kind::scratch) {
    return {place.base + operand.first.column, 0, Rows::Kind::scratch};
  }
  const std::uint32_t stride = operand.kind == Operand::Kind::view ? place.stride : 0;
  return {address(operand.first, std::size_t{rows - 1} * stride + operand.width), stride};
}

bool Locator::needs_list(const Operand& operand) const {
  if (operand.kind != Operand::Kind::view) return operand.kind != Operand::Kind::repeat;
  const Place::Kind kind = places_[operand.first.value].kind;
  // Of ragged inputs, the widest row's worth might reach beyond the last.
  return kind == Place::Kind::ragged || kind == Place::Kind::stored ||
         (kind == Place::Kind::input && operand.starts != kNone);
}

Address Locator::weight(ValueId product) const {
  return replicas_.with_values(parameter_of(product))->values.address();
}

Address Locator::gradient(ValueId accumulation) const {
  return replicas_.with_gradient(parameter_of(accumulation))->gradient.address();
}

void Locator::touch_gradients() const {
  for (const auto& [value, storage, offset] : executable_->plan.placements) {
    if (storage != Storage::none) continue;
    TouchedRows& touched = replicas_.with_gradient(parameter_of(value))->touched;
    const auto rows = executable_->accumulated_rows(value);
    rows.empty() ? touched.add_all() : touched.add(rows);
  }
}

Rows Locator::gradient_rows(ValueId accumulation) {
  const Address start = gradient(accumulation);
  const std::size_t width = (*code_)[accumulation].width;
  list_.clear();
  for (const auto row : executable_->accumulated_rows(accumulation)) {
    list_.push_back(advance(start, row * width));
  }
  if (list_.size() == 0) return {start};
  return {upload_.add<Address>(list_), 0, Rows::Kind::listed};
}

Address Locator::upload_input(std::size_t offset, std::size_t floats) {
  const auto [entry, is_new] = inputs_.try_emplace({offset, floats});
  if (is_new) entry.value() = upload_.add(executable_->bindings.inputs.subspan(offset, floats));
  return entry->second;
}

Address Locator::upload_list(const Operand& operand, std::uint32_t rows) {
  const Ref first = operand.first;
  const std::uint64_t source =
      operand.kind == Operand::Kind::view
          ? pack_words(first.value.index(), first.row)
          : pack_words(kNone - static_cast<std::uint32_t>(operand.kind), operand.table);
  const auto [entry, is_new] = lists_.try_emplace(
      {{source, pack_words(first.column, rows)}, pack_words(operand.starts, operand.width)});
  if (!is_new) return entry->second;

  stretches_.clear();
  for (std::uint32_t row = 0; row < rows; ++row) {
    const std::uint32_t floats = code_->width(operand.widths(), row);
    code_->for_refs(operand, row, [&](Ref ref) { stretches_.push_back({ref, floats}); });
  }
  list_.clear();
  // Stretches that follow each other, like the rows of an input matrix, are uploaded as one.
  for (const Stretch* next = stretches_.begin(); next != stretches_.end();) {
    const Ref start = next->start;
    const Stretch* last = next;
    std::size_t floats = 0;
    const auto follows = [&](Ref ref) {
      return ref.value == start.value && code_->offset(ref) == code_->offset(start) + floats;
    };
    const bool is_input = places_[start.value].kind == Place::Kind::input;
    do {
      floats += last++->floats;
    } while (is_input && last != stretches_.end() && follows(last->start));
    for (Address each = address(start, floats); next != last;
         each = advance(each, next++->floats)) {
      list_.push_back(each);
    }
  }
  return entry.value() = upload_.add<Address>(list_);
}

}  // namespace copse::detail::cuda
