#pragma once

// Builds the operands of a bucket whose members differ in size. An instruction may read a value in
// another way than it was written, whatever its `Batching`:
//
//   written as rows, read whole      one read spans the member's rows, which lie end to end
//   written whole, read as rows      an index list has a ref to each part of the member's row
//
// So choosing, joining and regrouping rows all come down to index lists.

#include <vector>

#include "scheduler/batching/bucket_values.h"

namespace copse::detail {

/// The working arrays of `SizedOperands`.
struct SizedArrays {
  std::vector<std::uint32_t> words, positions;
  std::vector<NodeId> nodes;
  /// The rows of each list of segments, sorted by segment, for the layers that share that list:
  /// where each segment starts, and then the rows. The map finds them by the list's slot and size.
  std::vector<std::uint32_t> sorted;
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, std::size_t> sorted_by_list;
};

class SizedOperands {
 public:
  SizedOperands(const Tape& tape, const Buckets& buckets, Code& code, BucketValues& values,
                SizedArrays& scratch, BucketId id, Members members);

  /// How many rows the members' results have together.
  std::uint32_t row_count() const;
  /// Stores where each member's rows start, and returns a `BucketValues::Result::first_rows`.
  std::uint32_t add_first_rows();
  /// Stores the member of each row of the results, and returns an `Origin::first_node`.
  std::uint32_t add_row_nodes();
  /// The size of each member's whole result.
  Widths whole_widths();

  /// Operand `index` of each row of the results. An operand with one row serves for all of them.
  Operand rows(std::size_t index);
  /// Operand `index` of each member, whole. Rows that are scattered are first copied together.
  Operand wholes(std::size_t index, bool keeps_nodes);
  /// The rows of the results, given the members' whole results.
  Operand rows_in(const Operand& results);

  /// The result of an op with the trait `kRearranges`, other than `Op::reshape`.
  Operand rearranged();
  /// The lists of a list op or a segment op, with one for each row of the results.
  Operand lists();

  /// An operand with no rows.
  Operand nothing();

 private:
  class NodeRows;
  NodeId operand(const Unit* member, std::size_t index) const { return member->operands()[index]; }
  /// The positions along a node's first axis. With `whole`, the node itself as the only one.
  NodeRows rows_of(NodeId node, bool whole = false);
  /// The rows that a member chooses from.
  NodeRows choices(const Unit* member);
  /// Reads a member's second operand on the host. Throws unless all are below `extent`.
  std::span<const std::uint32_t> positions(const Unit* member, std::uint32_t extent);
  /// A member's entry in `SizedArrays::sorted`.
  const std::uint32_t* sorted_segments(const Unit* member);
  Widths row_widths();

  Operand taken_rows();
  Operand picked_rows();
  Operand joined_rows();
  Operand term_lists();
  Operand segment_lists();

  const Tape& tape_;
  const Buckets& buckets_;
  Code& code_;
  BucketValues& values_;
  SizedArrays& scratch_;
  const BucketId id_;
  const Signature& signature_;
  const Members members_;
};

}  // namespace copse::detail
