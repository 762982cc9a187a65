#include "scheduler/autodiff/gradient_terms.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "runtime/ir/long_sums.h"
#include "runtime/tensors/elements.h"

namespace copse::detail {

void GradientTerms::reset(Code& code, const Activity& activity) {
  code_ = &code;
  activity_ = &activity;
  for (const Range& range : ranges_) first_range_[range.value] = kNone;
  if (first_range_.size() < code.size()) first_range_.resize(code.size(), kNone);
  open_.value = kNone;
  batches_.clear();
  recycle(older_ranges_);
  ranges_.clear();
  aligned_.clear();
  singles_.clear();
}

// Most values have a few ranges. So the newest few are searched in order, and only those that they
// have pushed out are in a map.
GradientTerms::Range& GradientTerms::range(ValueId value, std::uint32_t column,
                                           std::uint32_t width) {
  constexpr std::size_t kMostSearched = 6;
  const auto key = [&](std::uint32_t its_column, std::uint32_t its_width) {
    return std::pair<std::uint64_t, std::uint64_t>(value.index(),
                                                   pack_words(its_width, its_column));
  };
  std::uint32_t& first = first_range_[value];
  std::size_t searched = 0;
  for (std::uint32_t r = first; r != kNone; r = ranges_[r].next) {
    if (ranges_[r].column == column && ranges_[r].width == width) return ranges_[r];
    if (++searched < kMostSearched) continue;
    const auto found = older_ranges_.find(key(column, width));
    if (found != older_ranges_.end()) return ranges_[found->second];
    older_ranges_.emplace(key(ranges_[r].column, ranges_[r].width), r);
    break;
  }
  ranges_.push_back({value, column, width, first});
  first = narrow(ranges_.size() - 1);  // Only now, since `reset` undoes only what is in `ranges_`.
  return ranges_.back();
}

void GradientTerms::add(const Operand& operand, std::uint32_t rows, const Operand& gradient) {
  if (code_->aligned(operand, rows) && operand.starts == kNone &&
      !activity_->is_mixed(operand.first.value)) {
    Range& target = range(operand.first.value, operand.first.column, operand.width);
    // Aligned terms are added up in a chain, so the rest of a great many go into the rows' lists.
    if (++target.aligned_count <= kLongestChain) {
      aligned_.push_back({gradient, std::exchange(target.first_aligned, narrow(aligned_.size()))});
      return;
    }
  }
  code_->with_refs(operand, [&](const auto target) {
    code_->with_refs(gradient, [&](const auto term) {
      for (std::uint32_t row = 0; row < rows; ++row) {
        add(target(row), code_->width(operand.widths(), row), term(row));
      }
    });
  });
}

void GradientTerms::add_elsewhere(Ref target, std::uint32_t width, Ref gradient) {
  const Instruction& value = (*code_)[target.value];
  if (!value.needs_gradient) return;
  const std::uint32_t row_width = value.width;
  if (target.column + width <= row_width) return add_to_row(target, width, gradient);
  for (std::uint32_t done = 0; done < width;) {
    const Ref next = code_->advance(target, done);
    const std::uint32_t part = std::min(width - done, row_width - next.column);
    add_to_row(next, part, code_->advance(gradient, done));
    done += part;
  }
}

void GradientTerms::add_to_row(Ref target, std::uint32_t width, Ref gradient) {
  if (!activity_->is_active(target)) return;
  std::uint32_t& first = range(target.value, target.column, width).first_batch;
  batches_.push_back({narrow(singles_.size()), std::exchange(first, narrow(batches_.size()))});
  singles_.push_back({gradient, target.row});
  open_ = {activity_->is_mixed(target.value) ? kNone : target.value, target.column, width};
}

template <class Visit>
void GradientTerms::for_singles(const Range& range, const Visit& visit) const {
  for (auto b = range.first_batch; b != kNone; b = batches_[b].next) {
    const SingleTerm* const first = &singles_[batches_[b].first];
    const SingleTerm* term =
        b + 1 < batches_.size() ? &singles_[batches_[b + 1].first] : singles_.end();
    while (term != first) visit(*--term);
  }
}

// The cost follows the terms rather than the rows, of which a table may have millions.
std::span<const std::uint32_t> GradientTerms::live_rows(ValueId value) {
  for (const std::uint32_t row : live_rows_) position_of_row_[row] = kNone;
  live_rows_.clear();
  total_by_segments_.reset();
  const std::uint32_t rows = (*code_)[value].rows;
  if (position_of_row_.size() < rows) position_of_row_.resize(rows, kNone);

  bool all = false;
  for (auto r = first_range_[value]; r != kNone && !all; r = ranges_[r].next) {
    all = ranges_[r].first_aligned != kNone;
    if (all) break;
    for_singles(ranges_[r], [&, positions = position_of_row_.data()](const SingleTerm& term) {
      if (positions[term.row] != kNone) return;
      live_rows_.push_back(term.row);
      positions[term.row] = 0;
    });
    all = live_rows_.size() == rows;
  }
  if (all) {
    live_rows_.resize(rows);
    std::iota(live_rows_.begin(), live_rows_.end(), 0);
  } else {
    std::ranges::sort(live_rows_);
  }
  for (std::uint32_t position = 0; position < live_rows_.size(); ++position) {
    position_of_row_[live_rows_[position]] = position;
  }
  return live_rows_;
}

Operand GradientTerms::total(ValueId value, Origin origin) {
  return total(value, origin, {0, (*code_)[value].width});
}

Operand GradientTerms::total(ValueId value, Origin origin, Columns columns) {
  origin_ = origin;
  dtype_ = (*code_)[value].attributes.dtype;
  if (total_by_segments_ || is_irregular(value)) {
    if (!total_by_segments_) total_by_segments_ = total_by_segments(value);
    const bool is_whole = columns.width == (*code_)[value].width;
    return is_whole ? *total_by_segments_
                    : total_by_segments_->columns(columns.first, columns.width);
  }
  pieces_.clear();
  for (auto r = first_range_[value]; r != kNone; r = ranges_[r].next) {
    const Range& range = ranges_[r];
    if (columns.contains(range.column, range.width)) {
      pieces_.push_back({range.column, total_of(range)});
    }
  }
  if (pieces_.size() == 1 && pieces_.front().gradient.width == columns.width) {
    return pieces_.front().gradient;
  }
  std::ranges::sort(pieces_, {},
                    [](const Piece& p) { return std::pair(p.column, p.gradient.width); });
  Operand sum = take_layer(columns);
  while (!pieces_.empty()) {
    sum = code_->emit(instruction(Op::add, columns.width), {sum, take_layer(columns)});
  }
  return sum;
}

bool GradientTerms::mark_rows(ValueId value, Columns columns, std::uint64_t mark,
                              std::span<std::uint64_t> words) const {
  bool any = false;
  for (auto r = first_range_[value]; r != kNone; r = ranges_[r].next) {
    const Range& range = ranges_[r];
    if (!columns.contains(range.column, range.width)) continue;
    any = true;
    if (range.first_aligned != kNone) {
      for (std::uint64_t& word : words) word |= mark;
      break;
    }
    for_singles(range, [&](const SingleTerm& term) { words[position_of_row_[term.row]] |= mark; });
  }
  return any;
}

// Each range of columns costs an instruction over all the live rows. That suits the few gates of a
// cell, and not a value whose parts are picked one by one.
bool GradientTerms::is_irregular(ValueId value) const {
  constexpr std::size_t kMostListedRanges = 8, kMostRanges = 64;
  std::size_t listed = 0, all = 0;
  for (auto r = first_range_[value]; r != kNone; r = ranges_[r].next, ++all) {
    listed += ranges_[r].first_batch != kNone ? 1 : 0;
  }
  return (*code_)[value].is_ragged() || listed > kMostListedRanges || all > kMostRanges;
}

Operand GradientTerms::total_by_segments(ValueId value) {
  segment_sums_.clear();
  for (auto r = first_range_[value]; r != kNone; r = ranges_[r].next) {
    const Range& range = ranges_[r];
    for_singles(range, [&](const SingleTerm& term) {
      segment_sums_.add(position_of_row_[term.row], range.column, range.width, term.gradient);
    });
    for (auto a = range.first_aligned; a != kNone; a = aligned_[a].next) {
      for (const std::uint32_t row : live_rows_) {
        segment_sums_.add(row, range.column, range.width, code_->ref(aligned_[a].gradient, row));
      }
    }
  }
  Instruction sum = instruction(Op::sum, 0);
  sum.set_widths(code_->take_rows((*code_)[value].widths(), live_rows_));
  return segment_sums_.total(*code_, sum);
}

Operand GradientTerms::total_of(const Range& range) {
  std::optional<Operand> sum;
  if (range.first_batch != kNone) sum = total_of_singles(range);
  for (auto a = range.first_aligned; a != kNone; a = aligned_[a].next) {
    const Operand& term = aligned_[a].gradient;
    sum = sum ? code_->emit(instruction(Op::add, range.width), {*sum, term}) : term;
  }
  return *sum;
}

// Gives each live row the list of its terms, by a counting sort.
Operand GradientTerms::total_of_singles(const Range& range) {
  ends_.assign(live_rows_.size(), 0);
  const auto end_for = [ends = ends_.data(), positions = position_of_row_.data()](
                           const SingleTerm& term) -> std::uint32_t& {
    return ends[positions[term.row]];
  };
  for_singles(range, [&](const SingleTerm& term) { ++end_for(term); });
  const bool one_each = std::ranges::all_of(ends_, [](std::uint32_t count) { return count == 1; });
  std::inclusive_scan(ends_.begin(), ends_.end(), ends_.begin());
  const std::span<Ref> refs = code_->new_refs(ends_.back());
  for_singles(range, [&](const SingleTerm& term) { refs[--end_for(term)] = term.gradient; });
  if (one_each) return code_->rows_operand(refs, range.width);
  const Operand lists = code_->lists_operand(refs, ends_, range.width);  // By now, the starts.
  return code_->emit(instruction(Op::sum, range.width), {lists});
}

// Ranges may overlap, so the whole gradient is a sum of layers. This takes out as many pieces as do
// not overlap, and lays them side by side with zeros in the gaps.
Operand GradientTerms::take_layer(Columns columns) {
  parts_.clear();
  std::uint32_t covered = columns.first;
  const auto fill_up_to = [&](std::uint32_t column) {
    if (column == covered) return;
    Instruction zeros = instruction(Op::full, column - covered);
    code_->share_data(zeros, fill_pattern(0, dtype_));
    parts_.push_back(code_->emit(zeros, {}));
  };
  std::size_t left = 0;
  for (const Piece& piece : pieces_) {
    if (piece.column < covered) {
      pieces_[left++] = piece;
      continue;
    }
    fill_up_to(piece.column);
    parts_.push_back(piece.gradient);
    covered = piece.column + piece.gradient.width;
  }
  pieces_.resize(left);
  fill_up_to(columns.first + columns.width);
  if (parts_.size() == 1) return parts_.front();
  return code_->whole(code_->append(instruction(Op::cat, columns.width), parts_));
}

Instruction GradientTerms::instruction(Op op, std::uint32_t width) const {
  return {.op = op,
          .rows = narrow(live_rows_.size()),
          .width = width,
          .attributes = {.dtype = dtype_, .operand_dtype = dtype_},
          .origin = origin_};
}

}  // namespace copse::detail
