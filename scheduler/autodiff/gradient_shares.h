#pragma once

#include <span>
#include <vector>

#include "runtime/ir/code.h"

namespace copse::detail {

/// Collects what the readers of each value contribute to its gradient, and adds it up by reading:
/// nothing is scattered into zeroed memory, so sums have a fixed order and fuse like any other op.
class GradientShares {
 public:
  explicit GradientShares(Code& code) : code_(code) {}

  /// Starts afresh, for the values that the code has now.
  void reset();

  /// Notes that `gradient` belongs to what the `rows` rows of `operand` read. Not for lists.
  void add(const Operand& operand, std::uint32_t rows, const Operand& gradient);
  /// Notes that the `width` floats at `gradient` belong to those at `target`.
  void add(Ref target, std::uint32_t width, Ref gradient);

  bool has_any(ValueId value) const { return first_range_[value] != kNone; }
  /// The rows of a value that have a share, in order. Call it once all shares are in.
  std::span<const std::uint32_t> live_rows(ValueId value);
  /// Appends what computes the gradient of the rows that `live_rows` last returned.
  Operand total(ValueId value, Origin origin);

 private:
  /// Columns of a value that some operand reads, with linked lists of their shares.
  struct Range {
    std::uint32_t column, width;
    std::uint32_t next;
    std::uint32_t first_aligned = kNone, first_single = kNone;
  };
  struct AlignedShare {
    Operand gradient;
    std::uint32_t next;
  };
  struct SingleShare {
    Ref gradient;
    std::uint32_t row;
    std::uint32_t next;
  };
  struct Piece {
    std::uint32_t column;
    Operand gradient;
  };

  Range& range(ValueId value, std::uint32_t column, std::uint32_t width);
  Operand total_of(const Range& range);
  Operand total_of_singles(const Range& range);
  Operand take_layer(std::uint32_t width);
  Instruction instruction(Op op, std::uint32_t width) const;

  Code& code_;
  std::vector<std::uint32_t> first_range_;  // Per value.
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, std::uint32_t> range_ids_;
  std::vector<Range> ranges_;
  std::vector<AlignedShare> aligned_;
  std::vector<SingleShare> singles_;

  // For the value being totalled.
  Origin origin_;
  DType dtype_ = DType::float32;
  std::vector<std::uint32_t> live_rows_;
  std::vector<std::uint32_t> slot_of_row_;  // `kNone` but for the live rows.
  std::vector<std::uint32_t> ends_;
  std::vector<Piece> pieces_;
  std::vector<Operand> parts_;
};

}  // namespace copse::detail
