#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "runtime/ir/attributes.h"
#include "runtime/ir/ids.h"

namespace copse::detail {

/// A position in a value. Columns count floats, whatever the dtype.
struct Ref {
  ValueId value;
  std::uint32_t row;
  std::uint32_t column;

  bool operator==(const Ref&) const = default;
};

/// Where each row of an instruction finds one of its operands: `width` floats from a `Ref` on.
/// `Code::ref` and `Code::list` look those refs up.
struct Operand {
  enum class Kind : std::uint8_t {
    view,    ///< Row r reads r rows below `first`.
    repeat,  ///< Every row reads `first`.
    gather,  ///< Row r reads the r-th ref of an index list, moved right by `first.column`.
    lists,   ///< Each row reads a list of refs, of any length.
  };

  Kind kind;
  std::uint32_t width;
  Ref first{kNone, 0, 0};
  std::uint32_t table = 0;  ///< Where `Code` keeps the index list, or the starts of the lists.

  /// A range of this operand's columns. Not for lists.
  Operand columns(std::uint32_t begin, std::uint32_t count) const {
    return {kind, count, {first.value, first.row, first.column + begin}, table};
  }
};

/// Where an instruction came from, for errors and profiles. An instruction of the backward pass has
/// the origin of the one that it differentiates.
struct Origin {
  BucketId bucket = kNone;
  std::uint32_t first_node = kNone;  ///< From `Code::add_nodes`, if each row's node is kept.
  /// Whether a better schedule might have saved this bucket: its signature had already had as many
  /// as its longest path needs.
  bool beyond_bound = false;
};

/// One op over `rows` rows of `width` floats. Those of `Form::view` run nothing, and stand for the
/// graph's inputs or for a parameter.
struct Instruction {
  Op op;
  std::uint32_t rows;
  std::uint32_t width;
  std::uint32_t first_word = 0;   ///< From `Code::add_data`, if the op has data.
  ParameterId parameter = kNone;  ///< For an op with the trait `kParameter`.
  bool has_bias = false;          ///< See `LinearView`.
  Attributes attributes;
  ValueId after = kNone;  ///< An instruction that must finish first, though it is not read.
  Origin origin;

  // Set by `Code`.
  std::uint32_t phase = 0;
  bool needs_gradient = false;      ///< Whether any row may. `Activity` says which do.
  bool completes_gradient = false;  ///< Whether it is the last to add to its parameter's gradient.
  std::uint32_t first_operand = 0, operand_count = 0;
  std::uint32_t first_read = 0, read_count = 0;
};

/// An instruction's dependence on a value.
struct Read {
  ValueId value;
  bool aligned;  ///< Both have the same rows, and row r needs only row r.
};

/// The merged graph: batched instructions in topological order, each value written once. It names
/// no address and no device. Instructions and operands are small and of fixed size; what varies in
/// length is in pools, which only this class can reach.
class Code {
 public:
  /// How long each array was at some point.
  struct Mark {
    std::size_t instructions = 0, operands = 0, reads = 0, refs = 0, words = 0, nodes = 0;
  };

  // Building.

  /// Within one plan, what is appended from now on waits for all that was appended before.
  void begin_phase() { ++phase_; }
  ValueId append(Instruction instruction, std::span<const Operand> operands);
  /// Appends an instruction and returns all of its value.
  Operand emit(const Instruction& instruction, std::initializer_list<Operand> operands) {
    return whole(append(instruction, {operands.begin(), operands.size()}));
  }
  void mark_completes_gradient(ValueId id) { instructions_[id].completes_gradient = true; }

  /// Stores `words`, `repeats` times over, and returns an instruction's `first_word` for them.
  std::uint32_t add_data(std::span<const std::uint32_t> words, std::uint32_t repeats = 1);
  /// Stores a node for each row, and returns an origin's `first_node` for them.
  std::uint32_t add_nodes(std::span<const NodeId> nodes);

  /// Room for the refs of one operand. Fill it, and pass it to one of the next two functions before
  /// asking for more.
  std::span<Ref> new_refs(std::size_t count) { return {refs_.extend(count), count}; }
  /// The operand whose row r reads `refs[r]`. It keeps an index list only if it must.
  Operand rows_operand(std::span<const Ref> refs, std::uint32_t width);
  /// The operand whose row r reads `terms` from `starts[r]` up to the next start, or to the end.
  Operand lists_operand(std::span<const Ref> terms, std::span<const std::uint32_t> starts,
                        std::uint32_t width);
  /// The operand whose row r reads `ref_of(r)`.
  template <class RefOf>
  Operand gather(std::size_t rows, std::uint32_t width, const RefOf& ref_of) {
    const std::span<Ref> refs = new_refs(rows);
    for (std::uint32_t row = 0; row < rows; ++row) refs[row] = ref_of(row);
    return rows_operand(refs, width);
  }

  /// The operand that reads the given rows of another.
  Operand take_rows(const Operand& operand, std::span<const std::uint32_t> rows);
  /// `instruction` with only the given rows, and their data and nodes.
  Instruction take_rows(Instruction instruction, std::span<const std::uint32_t> rows);

  Mark mark() const;
  /// Drops all that was added since `mark`.
  void truncate(const Mark& mark);

  // Reading. A span is valid until something is added.

  std::uint32_t size() const { return narrow(instructions_.size()); }
  ValueId end_id() const { return instructions_.end_id(); }
  const Instruction& operator[](ValueId id) const { return instructions_[id]; }
  std::span<const Operand> operands(ValueId id) const {
    return {operands_.data() + instructions_[id].first_operand, instructions_[id].operand_count};
  }
  /// The distinct values that an instruction depends on.
  std::span<const Read> reads(ValueId id) const {
    return {reads_.data() + instructions_[id].first_read, instructions_[id].read_count};
  }
  /// The data of an instruction's rows, end to end, from `first_row` on.
  std::span<const std::uint32_t> data(ValueId id, std::size_t first_row = 0) const {
    const Instruction& instruction = instructions_[id];
    const std::size_t per_row = info(instruction.op).data_words;
    return {words_.data() + instruction.first_word + first_row * per_row,
            (instruction.rows - first_row) * per_row};
  }
  /// The node of each row. Empty unless they were kept.
  std::span<const NodeId> nodes(const Instruction& instruction) const {
    if (instruction.origin.first_node == kNone) return {};
    return {nodes_.data() + instruction.origin.first_node, instruction.rows};
  }

  Operand whole(ValueId id) const {
    return {Operand::Kind::view, instructions_[id].width, {id, 0, 0}};
  }
  /// What one row of an operand reads. Not for lists.
  Ref ref(const Operand& operand, std::uint32_t row) const {
    const Ref& first = operand.first;
    if (operand.kind == Operand::Kind::view) return {first.value, first.row + row, first.column};
    if (operand.kind == Operand::Kind::repeat) return first;
    const Ref& listed = refs_[operand.table + row];
    return {listed.value, listed.row, listed.column + first.column};
  }
  /// What one row of a lists operand reads.
  std::span<const Ref> list(const Operand& operand, std::uint32_t row) const {
    const std::uint32_t* start = &words_[operand.table + row];
    return {refs_.data() + start[0], refs_.data() + start[1]};
  }
  /// Calls `visit` with all that one row of an operand reads, whatever its kind.
  template <class Visit>
  void for_refs(const Operand& operand, std::uint32_t row, const Visit& visit) const {
    if (operand.kind != Operand::Kind::lists) return visit(ref(operand, row));
    for (const Ref& term : list(operand, row)) visit(term);
  }
  /// The index list of an operand with `rows` rows, or all the terms of its lists. Empty for a view
  /// or a repeat.
  std::span<const Ref> listed_refs(const Operand& operand, std::uint32_t rows) const;
  /// Whether an operand with `rows` rows reads all the rows of one value, in order.
  bool aligned(const Operand& operand, std::uint32_t rows) const {
    return operand.kind == Operand::Kind::view && instructions_[operand.first.value].rows == rows;
  }
  /// Whether two operands with `rows` rows read the same memory.
  bool same_rows(const Operand& a, const Operand& b, std::uint32_t rows) const;

 private:
  void note_read(ValueId value, bool is_aligned, std::uint32_t first_read);

  std::uint32_t phase_ = 0;
  IdVector<ValueId, Instruction> instructions_;
  std::vector<Operand> operands_;
  std::vector<Read> reads_;
  FlatArray<Ref> refs_;
  std::vector<std::uint32_t> words_;  // Rows' data, and where lists start in `refs_`.
  std::vector<NodeId> nodes_;
  // Where in `reads_` each value was last noted, so that an instruction lists it only once.
  IdVector<ValueId, std::uint32_t> last_read_;
};

}  // namespace copse::detail
