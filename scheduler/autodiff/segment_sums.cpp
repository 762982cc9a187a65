#include "scheduler/autodiff/segment_sums.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace copse::detail {

Operand SegmentSums::total(Code& code, Instruction sum) {
  const Widths widths = sum.widths();
  const std::uint32_t rows = sum.rows;
  sort_and_join(code, rows);
  const auto is_whole = [&](const Term& term) {
    return term.width == code.width(widths, term.row);
  };
  if (terms_.size() == rows && std::ranges::all_of(terms_, is_whole)) {
    return code.gather(rows, widths, [&](std::uint32_t row) { return terms_[row].gradient; });
  }

  first_segments_.assign(1, 0);
  columns_.clear();
  widths_.clear();
  for (auto first = terms_.begin(); first != terms_.end();) {
    const std::uint32_t row = first->row;
    const auto last =
        std::find_if(first, terms_.end(), [&](const Term& t) { return t.row != row; });
    cut_row({std::exchange(first, last), last}, code.width(widths, row));
  }

  // Gives each segment the list of its terms, by a counting sort.
  ends_.assign(widths_.size(), 0);
  for_covered([&](const Term&, std::uint32_t segment, std::uint32_t) { ++ends_[segment]; });
  std::inclusive_scan(ends_.begin(), ends_.end(), ends_.begin());
  const std::span<Ref> refs = code.new_refs(ends_.back());
  for_covered([&](const Term& term, std::uint32_t segment, std::uint32_t skipped) {
    refs[--ends_[segment]] = code.advance(term.gradient, skipped);
  });

  if (sum.rows = narrow(widths_.size()); sum.rows != rows) sum.origin.first_node = kNone;
  sum.set_widths(code.add_widths(sum.rows, [&](std::uint32_t i) { return widths_[i]; }));
  const ValueId sums = code.emit(sum, {code.lists_operand(refs, ends_, sum.widths())}).first.value;
  return code.gather(rows, widths, [&](std::uint32_t row) {
    return Ref{sums, first_segments_[row], 0};
  });
}

// Terms that follow each other both in their row and in memory become one. The rows of a matrix
// that was computed whole and then read row by row thus need no sum at all.
void SegmentSums::sort_and_join(const Code& code, std::uint32_t rows) {
  ends_.assign(rows, 0);
  for (const Term& term : terms_) ++ends_[term.row];
  std::inclusive_scan(ends_.begin(), ends_.end(), ends_.begin());
  sorted_.resize(terms_.size());
  for (const Term& term : terms_) sorted_[--ends_[term.row]] = term;
  ends_.push_back(narrow(terms_.size()));

  terms_.clear();
  for (std::uint32_t row = 0; row < rows; ++row) {
    const std::span own(sorted_.data() + ends_[row], sorted_.data() + ends_[row + 1]);
    std::ranges::sort(own, {}, [](const Term& t) { return std::pair(t.column, t.order); });
    terms_.push_back(own.front());
    for (const Term& term : own.subspan(1)) {
      Term& last = terms_.back();
      if (last.column + last.width == term.column &&
          code.advance(last.gradient, last.width) == term.gradient) {
        last.width += term.width;
      } else {
        terms_.push_back(term);
      }
    }
  }
}

void SegmentSums::cut_row(std::span<const Term> terms, std::uint32_t width) {
  cuts_.assign({0, width});
  for (const Term& term : terms) cuts_.insert(cuts_.end(), {term.column, term.column + term.width});
  std::ranges::sort(cuts_);
  cuts_.erase(std::unique(cuts_.begin(), cuts_.end()), cuts_.end());
  if (width == 0) cuts_.push_back(0);  // Even an empty row is a segment.
  for (std::size_t i = 1; i < cuts_.size(); ++i) {
    columns_.push_back(cuts_[i - 1]);
    widths_.push_back(cuts_[i] - cuts_[i - 1]);
  }
  first_segments_.push_back(narrow(columns_.size()));
}

template <class Visit>
void SegmentSums::for_covered(const Visit& visit) const {
  std::uint32_t first = 0;  // The term's first segment, which only rises since they are sorted.
  for (const Term& term : terms_) {
    const std::uint32_t end = first_segments_[term.row + 1];
    first = std::max(first, first_segments_[term.row]);
    while (first < end && columns_[first] < term.column) ++first;
    for (auto i = first; i < end && columns_[i] < term.column + term.width; ++i) {
      visit(term, i, columns_[i] - term.column);
    }
  }
}

}  // namespace copse::detail
