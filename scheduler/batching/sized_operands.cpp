#include "scheduler/batching/sized_operands.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>

#include "runtime/ir/row_refused.h"
#include "runtime/support/fail.h"

namespace copse::detail {

/// Some rows in the code: consecutive rows of an operand, or equal parts of one stretch of memory.
class SizedOperands::NodeRows {
 public:
  NodeRows(const Code& code, const Operand& rows, std::uint32_t first, std::uint32_t count)
      : code_(code), rows_(rows), first_(first), count_(count) {}
  NodeRows(const Code& code, Ref start, std::uint32_t width, std::uint32_t count)
      : code_(code), rows_{Operand::Kind::repeat, width, start}, count_(count) {}

  std::uint32_t size() const { return count_; }
  Ref operator[](std::uint32_t i) const {
    return first_ == kNone ? code_.advance(rows_.first, i * rows_.width)
                           : code_.ref(rows_, first_ + i);
  }
  /// Writes the refs of all the rows, and returns their end.
  Ref* copy_to(Ref* next) const { return copy_to(next, std::views::iota(0U, count_)); }
  /// Likewise for the rows at some positions.
  template <class Positions>
  Ref* copy_to(Ref* next, const Positions& positions) const {
    if (first_ == kNone) {
      // Unless the stretch spans rows of its value, only the column changes.
      const Ref start = rows_.first;
      const std::uint32_t width = rows_.width;
      if (count_ > 0 && (*this)[count_ - 1].row == start.row) {
        for (const std::uint32_t i : positions) {
          *next++ = {start.value, start.row, start.column + i * width};
        }
      } else {
        for (const std::uint32_t i : positions) *next++ = (*this)[i];
      }
      return next;
    }
    code_.with_refs(rows_, [&, first = first_](const auto ref_of) {
      for (const std::uint32_t i : positions) *next++ = ref_of(first + i);
    });
    return next;
  }

 private:
  const Code& code_;
  const Operand rows_;
  const std::uint32_t first_ = kNone;
  const std::uint32_t count_;
};

SizedOperands::SizedOperands(const Tape& tape, const Buckets& buckets, Code& code,
                             BucketValues& values, SizedArrays& scratch, BucketId id,
                             Members members)
    : tape_(tape),
      buckets_(buckets),
      code_(code),
      values_(values),
      scratch_(scratch),
      id_(id),
      signature_(tape.signatures[buckets[id].signature]),
      members_(members) {}

std::uint32_t SizedOperands::row_count() const {
  std::size_t total = 0;
  for (const Unit* member : members_) total += tape_.rows_of(member->node);
  if (total >= kNone) Code::reject_size();
  return narrow(total);
}

std::uint32_t SizedOperands::add_first_rows() {
  const auto rows = [&](std::uint32_t i) { return tape_.rows_of(members_[i]->node); };
  return code_.add_widths(members_.size(), rows).starts;
}

std::uint32_t SizedOperands::add_row_nodes() {
  scratch_.nodes.clear();
  for (const Unit* member : members_) {
    scratch_.nodes.insert(scratch_.nodes.end(), tape_.rows_of(member->node), member->node);
  }
  return code_.add_nodes(scratch_.nodes);
}

Widths SizedOperands::whole_widths() {
  return code_.add_widths(members_.size(),
                          [&](std::uint32_t i) { return tape_.floats_of(members_[i]->node); });
}

Widths SizedOperands::row_widths() {
  if (batching_of(signature_.type) == Batching::ragged) return whole_widths();
  return tape_.types.width(signature_.type);
}

Operand SizedOperands::nothing() { return values_.source(tape_, code_, Op::input, kNone, 0); }

SizedOperands::NodeRows SizedOperands::rows_of(NodeId node, bool whole) {
  const ValueType type = tape_.nodes.type(node);
  const Slot slot = buckets_.slot(node);
  if (batching_of(type.id) == Batching::rows || whole) {
    return {code_, values_.results[slot.bucket].rows, values_.first_row(code_, slot),
            TypeTable::rows(type)};
  }
  const Shape shape = tape_.types.shape(type);
  const std::uint32_t count = shape.rank() == 0 ? 1 : narrow(shape[0]);
  return {code_, values_.place(code_, slot), count == 0 ? 0 : tape_.types.floats(type) / count,
          count};
}

// A parameter's rows are read as a table's, which keeps its gradient sparse.
SizedOperands::NodeRows SizedOperands::choices(const Unit* member) {
  if (signature_.parameter == kNone) return rows_of(operand(member, 0));
  const Operand table = values_.source(tape_, code_, Op::lookup, signature_.parameter, 0);
  return {code_, table, 0, code_[table.first.value].rows};
}

Operand SizedOperands::rows(std::size_t index) {
  const std::uint32_t width = tape_.types.width(tape_.nodes[operand(members_.front(), index)].type);
  // Most often the members follow each other in one value, which is seen without listing their
  // rows.
  const BucketId source = buckets_.slot(operand(members_.front(), index)).bucket;
  const Operand& all = values_.results[source].rows;
  const std::uint32_t first =
      values_.first_row(code_, buckets_.slot(operand(members_.front(), index)));
  bool in_order = all.kind != Operand::Kind::repeat, all_same = true;
  std::uint32_t count = 0;
  for (const Unit* member : members_) {
    const NodeId node = operand(member, index);
    const Slot slot = buckets_.slot(node);
    const std::uint32_t start = values_.first_row(code_, slot), rows = tape_.rows_of(member->node);
    in_order =
        in_order && slot.bucket == source && start == first + count && tape_.rows_of(node) == rows;
    all_same = all_same && slot.bucket == source && start == first && tape_.rows_of(node) == 1;
    count += rows;
  }
  if (in_order) return all.from_row(first).with(width);
  if (all_same) return {Operand::Kind::repeat, width, code_.ref(all, first)};

  const std::span<Ref> refs = code_.new_refs(count);
  Ref* next = refs.data();
  for (const Unit* member : members_) {
    const NodeRows own = rows_of(operand(member, index), true);
    next = own.size() == 1 ? std::fill_n(next, tape_.rows_of(member->node), own[0])
                           : own.copy_to(next);
  }
  return code_.rows_operand(refs, width);
}

Operand SizedOperands::wholes(std::size_t index, bool keeps_nodes) {
  const auto is_scattered = [&](NodeId node) {
    if (batching_of(tape_.nodes[node].type) != Batching::rows || tape_.floats_of(node) == 0) {
      return false;
    }
    const Operand& rows = values_.results[buckets_.slot(node).bucket].rows;
    return rows.kind != Operand::Kind::view || code_[rows.first.value].is_ragged() ||
           code_[rows.first.value].width != rows.width;
  };

  // One copy serves all the members whose rows have the same width, which is nearly always all.
  struct Copy {
    TypeId type;
    ValueId value;
    std::uint32_t used = 0;
  };
  std::vector<Copy> copies;
  const auto copy_for = [&](NodeId node) {
    return std::ranges::find(copies, tape_.nodes[node].type, &Copy::type);
  };
  for (const Unit* leader : members_) {
    const NodeId first = operand(leader, index);
    if (!is_scattered(first) || copy_for(first) != copies.end()) continue;
    const TypeId type = tape_.nodes[first].type;
    const auto for_sharers = [&](const auto& visit) {
      for (const Unit* member : members_) {
        const NodeId node = operand(member, index);
        if (tape_.nodes[node].type == type && is_scattered(node)) visit(member->node, node);
      }
    };
    scratch_.nodes.clear();
    std::size_t count = 0;
    for_sharers([&](NodeId reader, NodeId node) {
      count += tape_.rows_of(node);
      if (keeps_nodes) scratch_.nodes.resize(count, reader);
    });
    const std::span<Ref> refs = code_.new_refs(count);
    Ref* next = refs.data();
    for_sharers([&](NodeId /*reader*/, NodeId node) { next = rows_of(node).copy_to(next); });
    const Operand scattered = code_.rows_operand(refs, tape_.types.width(type));
    const Instruction copy{
        .op = Op::copy,
        .rows = narrow(refs.size()),
        .width = scattered.width,
        .attributes = {.dtype = dtype_of(type), .operand_dtype = dtype_of(type)},
        .origin = {id_, keeps_nodes ? code_.add_nodes(scratch_.nodes) : std::uint32_t{kNone}}};
    copies.push_back({type, code_.append(copy, {&scattered, 1})});
  }

  const Widths widths = code_.add_widths(members_.size(), [&](std::uint32_t i) {
    return tape_.floats_of(operand(members_[i], index));
  });
  return code_.gather(members_.size(), widths, [&](std::uint32_t i) -> Ref {
    const NodeId node = operand(members_[i], index);
    if (tape_.rows_of(node) == 0) return nothing().first;
    if (!is_scattered(node)) return values_.place(code_, buckets_.slot(node));
    Copy& copy = *copy_for(node);
    return {copy.value, std::exchange(copy.used, copy.used + tape_.rows_of(node)), 0};
  });
}

Operand SizedOperands::rows_in(const Operand& results) {
  const std::uint32_t count = row_count(), width = tape_.types.width(signature_.type);
  if (count == 0) return nothing();
  const std::span<Ref> refs = code_.new_refs(count);
  Ref* next = refs.data();
  for (std::uint32_t i = 0; i < members_.size(); ++i) {
    next = NodeRows(code_, code_.ref(results, i), width, tape_.rows_of(members_[i]->node))
               .copy_to(next);
  }
  return code_.rows_operand(refs, width);
}

Operand SizedOperands::rearranged() {
  if (signature_.op == Op::pick_rows) return picked_rows();
  if (row_count() == 0) return nothing();
  return signature_.op == Op::take_rows ? taken_rows() : joined_rows();
}

Operand SizedOperands::taken_rows() {
  const Widths widths = row_widths();
  const std::span<Ref> refs = code_.new_refs(row_count());
  Ref* next = refs.data();
  for (const Unit* member : members_) {
    const std::uint32_t start = member->data(0);
    const std::uint32_t step = member->data(1);
    const NodeRows all = choices(member);
    for (std::uint32_t i = 0, count = tape_.rows_of(member->node); i < count; ++i) {
      const std::uint32_t row = start + i * step;
      *next++ = row < all.size() ? all[row] : nothing().first;  // An empty slice may be at the end.
    }
  }
  return code_.rows_operand(refs, widths);
}

Operand SizedOperands::picked_rows() {
  const std::span<Ref> refs = code_.new_refs(row_count());
  if (refs.empty()) return nothing();
  Ref* next = refs.data();
  for (const Unit* member : members_) {
    const NodeRows all = choices(member);
    next = all.copy_to(next, positions(member, all.size()));
  }
  return code_.rows_operand(refs, row_widths());
}

Operand SizedOperands::joined_rows() {
  const int row_rank = tape_.types.shape(signature_.type).rank();
  const std::span<Ref> refs = code_.new_refs(row_count());
  Ref* next = refs.data();
  for (const Unit* member : members_) {
    for (const NodeId part : member->operands()) {
      next = rows_of(part, tape_.types.rank(tape_.nodes.type(part)) == row_rank).copy_to(next);
    }
  }
  return code_.rows_operand(refs, row_widths());
}

Operand SizedOperands::lists() {
  return info(signature_.op).form == Form::list ? term_lists() : segment_lists();
}

// Row r of a result has row r of each term.
Operand SizedOperands::term_lists() {
  const Widths widths = row_widths();
  std::size_t count = 0;
  for (const Unit* member : members_) {
    count += tape_.rows_of(member->node) * member->operands().size();
  }
  const std::span<Ref> terms = code_.new_refs(count);
  Ref* next = terms.data();
  scratch_.words.clear();
  for (const Unit* member : members_) {
    for (std::uint32_t row = 0; row < tape_.rows_of(member->node); ++row) {
      scratch_.words.push_back(narrow(next - terms.data()));
      for (const NodeId term : member->operands()) {
        *next++ = values_.place(code_, buckets_.slot(term), row);
      }
    }
  }
  return code_.lists_operand(terms, scratch_.words, widths);
}

Operand SizedOperands::segment_lists() {
  const Widths widths = row_widths();
  std::size_t count = 0;
  for (const Unit* member : members_) count += rows_of(operand(member, 0)).size();
  const std::span<Ref> terms = code_.new_refs(count);
  Ref* next = terms.data();
  std::vector<std::uint32_t>& starts = scratch_.words;
  starts.clear();
  for (const Unit* member : members_) {
    const NodeRows all = rows_of(operand(member, 0));
    const std::uint32_t first = narrow(next - terms.data());
    if (member->operands().size() == 1) {
      starts.push_back(first);
      next = all.copy_to(next);
      continue;
    }
    const std::uint32_t* sorted = sorted_segments(member);
    const std::uint32_t segments = tape_.rows_of(member->node);
    starts.resize(starts.size() + segments);
    std::transform(sorted, sorted + segments, starts.end() - segments,
                   [first](std::uint32_t start) { return first + start; });
    next = all.copy_to(next, std::span(sorted + segments, all.size()));
  }
  return code_.lists_operand(terms, starts, widths);
}

// A counting sort, which keeps each segment's rows in their order.
const std::uint32_t* SizedOperands::sorted_segments(const Unit* member) {
  std::vector<std::uint32_t>& sorted = scratch_.sorted;
  const std::uint32_t size = tape_.rows_of(member->node);
  const Slot list = buckets_.slot(operand(member, 1));
  const auto [entry, is_new] = scratch_.sorted_by_list.try_emplace(
      {pack_words(list.bucket.index(), list.member), size}, sorted.size());
  if (is_new) {
    const auto segments = positions(member, size);
    sorted.resize(sorted.size() + size + segments.size());
    std::uint32_t* ends = sorted.data() + entry->second;
    for (const std::uint32_t segment : segments) ++ends[segment];
    std::inclusive_scan(ends, ends + size, ends);
    for (auto row = narrow(segments.size()); row-- > 0;) ends[size + --ends[segments[row]]] = row;
  }
  return sorted.data() + entry->second;
}

std::span<const std::uint32_t> SizedOperands::positions(const Unit* member, std::uint32_t extent) {
  const NodeId list = operand(member, 1);
  const NodeRows rows = rows_of(list, true);
  const std::size_t per_row = tape_.types.row_floats(tape_.nodes.type(list)) / 2;
  scratch_.positions.resize(rows.size() * per_row);
  std::uint32_t* next = scratch_.positions.data();
  for (std::uint32_t row = 0; row < rows.size(); ++row) {
    const auto* first = elements<Index>(tape_.inputs.floats().data() + code_.offset(rows[row]));
    for (const Index index : std::span(first, per_row)) {
      if (static_cast<std::uint64_t>(index) >= extent) {
        fail(name_of(signature_.op, signature_.attributes), "{} in sample {}",
             describe_bad_index(index, extent), tape_.provenance.sample_of(member->node));
      }
      *next++ = narrow(index);
    }
  }
  return scratch_.positions;
}

}  // namespace copse::detail
