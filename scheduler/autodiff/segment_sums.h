#pragma once

#include <span>
#include <vector>

#include "runtime/ir/code.h"

namespace copse::detail {

/// Adds up a gradient whose terms may cover any parts of its rows, at a cost that follows the
/// terms.
///
/// Each row is cut into *segments* wherever a term begins or ends. One ragged list op has a row for
/// each segment, with the terms that cover it. Its rows lie end to end, and so make up the
/// gradient.
///
///   terms      aaaa  bbbbbb              segments   [a] [] [b] [b c] [c]
///                       ccccc     ==>
class SegmentSums {
 public:
  void clear() { terms_.clear(); }
  /// Notes that the `width` floats at `gradient` belong to a row, from `column` on.
  void add(std::uint32_t row, std::uint32_t column, std::uint32_t width, Ref gradient) {
    terms_.push_back({row, column, width, narrow(terms_.size()), gradient});
  }
  /// The gradient, which has the rows and widths of `sum`. That is what it appends, if it must.
  /// Every row has some term.
  Operand total(Code& code, Instruction sum);

 private:
  struct Term {
    std::uint32_t row, column, width;
    std::uint32_t order;  ///< In which it was added, which decides the order of the sums.
    Ref gradient;
  };

  void sort_and_join(const Code& code, std::uint32_t rows);
  void cut_row(std::span<const Term> terms, std::uint32_t width);
  /// Calls `visit(term, segment, the floats from the term's start to the segment's)`.
  template <class Visit>
  void for_covered(const Visit& visit) const;

  std::vector<Term> terms_, sorted_;
  std::vector<std::uint32_t> cuts_;
  std::vector<std::uint32_t> first_segments_;           // Of each row, and then their number.
  std::vector<std::uint32_t> columns_, widths_, ends_;  // Of each segment.
};

}  // namespace copse::detail
