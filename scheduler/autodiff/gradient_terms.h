#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/ir/code.h"
#include "runtime/support/flat_map.h"
#include "scheduler/autodiff/activity.h"
#include "scheduler/autodiff/segment_sums.h"

namespace copse::detail {

struct Columns {
  bool contains(std::uint32_t column, std::uint32_t count) const {
    return column >= first && column + count <= first + width;
  }

  std::uint32_t first, width;
};

/// Collects what the readers of each value contribute to its gradient, and emits code that adds it
/// up. That code gathers: each row reads its own terms, and nothing is scattered into zeroed
/// memory. So sums have a fixed order, need no atomics, and fuse like any other op.
class GradientTerms {
 public:
  /// Starts afresh, for the values that the code has now. Terms for rows that are not active will
  /// be dropped.
  void reset(Code& code, const Activity& activity);

  /// Notes that `gradient` belongs to what the `rows` rows of `operand` read. Not for lists.
  void add(const Operand& operand, std::uint32_t rows, const Operand& gradient);
  /// Notes that the `width` floats at `gradient` belong to those at `target`, which may span rows.
  void add(Ref target, std::uint32_t width, Ref gradient) {
    if (target.value != open_.value || target.column != open_.column || width != open_.width) {
      return add_elsewhere(target, width, gradient);
    }
    singles_.push_back({gradient, target.row});
  }

  bool has_any(ValueId value) const { return first_range_[value] != kNone; }
  /// The rows of a value that have a term, in order. Call it once all terms are in.
  std::span<const std::uint32_t> live_rows(ValueId value);
  /// Appends what computes the gradient of the rows that `live_rows` last returned.
  Operand total(ValueId value, Origin origin);
  /// Likewise for some columns. No term may lie partly within them.
  Operand total(ValueId value, Origin origin, Columns columns);
  /// Sets `mark` in the word of each of those rows that has a term within the columns. Returns
  /// whether any has.
  bool mark_rows(ValueId value, Columns columns, std::uint64_t mark,
                 std::span<std::uint64_t> words) const;

 private:
  /// Columns of a value that some operand reads. Ranges and terms are in linked lists.
  struct Range {
    ValueId value;
    std::uint32_t column, width;
    std::uint32_t next;
    std::uint32_t first_aligned = kNone, first_batch = kNone;
    std::uint32_t aligned_count = 0;
  };
  /// A term for all rows of a range at once.
  struct AlignedTerm {
    Operand gradient;
    std::uint32_t next;
  };
  /// A term for one row.
  struct SingleTerm {
    Ref gradient;
    std::uint32_t row;
  };
  /// Single terms of one range that were added one after another.
  struct Batch {
    std::uint32_t first;
    std::uint32_t next;
  };
  /// The total of one range.
  struct Piece {
    std::uint32_t column;
    Operand gradient;
  };

  /// Calls `visit(term)` for each single term of a range, the latest first.
  template <class Visit>
  void for_singles(const Range& range, const Visit& visit) const;
  void add_elsewhere(Ref target, std::uint32_t width, Ref gradient);
  void add_to_row(Ref target, std::uint32_t width, Ref gradient);
  bool is_irregular(ValueId value) const;
  Operand total_by_segments(ValueId value);
  Range& range(ValueId value, std::uint32_t column, std::uint32_t width);
  Operand total_of(const Range& range);
  Operand total_of_singles(const Range& range);
  Operand take_layer(Columns columns);
  Instruction instruction(Op op, std::uint32_t width) const;

  Code* code_ = nullptr;
  const Activity* activity_ = nullptr;
  IdVector<ValueId, std::uint32_t> first_range_;
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, std::uint32_t> older_ranges_;
  std::vector<Range> ranges_;
  std::vector<AlignedTerm> aligned_;
  FlatArray<SingleTerm> singles_;
  FlatArray<Batch> batches_;  // Each ends where the next begins.
  /// What the last batch is for, if it may take any row of that.
  struct {
    ValueId value;
    std::uint32_t column, width;
  } open_{};

  // For the value being totalled.
  Origin origin_;
  DType dtype_ = DType::float32;
  std::vector<std::uint32_t> live_rows_;
  std::vector<std::uint32_t> position_of_row_;  // Among the live rows, or `kNone`.
  std::vector<std::uint32_t> ends_;
  std::vector<Piece> pieces_;
  std::vector<Operand> parts_;
  SegmentSums segment_sums_;
  std::optional<Operand> total_by_segments_;
};

}  // namespace copse::detail
