#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "runtime/ir/attributes.h"
#include "runtime/ir/cell_program.h"
#include "runtime/ir/ids.h"

namespace copse::detail {

/// A position in a value. Columns count floats, whatever the dtype.
struct Ref {
  ValueId value;
  std::uint32_t row;
  std::uint32_t column;

  bool operator==(const Ref&) const = default;
};

/// How many floats each row of a value or an operand has.
struct Widths {
  constexpr Widths(std::uint32_t width = 0, std::uint32_t table = kNone)
      : most(width), starts(table) {}

  std::uint32_t most;
  /// If the rows are *ragged*, each with a width of its own: where `Code` keeps their running
  /// total.
  std::uint32_t starts;
};

/// Where each row of an instruction finds one of its operands: `width` floats from a `Ref` on.
/// `Code::ref` and `Code::list` look those refs up. A value's rows lie end to end, so a read may
/// span several of them.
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
  std::uint32_t table = 0;       ///< Where `Code` keeps the index list, or the starts of the lists.
  std::uint32_t starts = kNone;  ///< See `Widths`.
  ValueId listed_value = kNone;  ///< Set if all the refs that it lists are in this one value.

  Widths widths() const { return {width, starts}; }
  /// The operand that reads other numbers of floats from the same places.
  Operand with(Widths widths) const {
    return {kind, widths.most, first, table, widths.starts, listed_value};
  }
  /// A range of this operand's columns. Not for lists.
  Operand columns(std::uint32_t begin, std::uint32_t count) const {
    return {kind,  count, {first.value, first.row, first.column + begin},
            table, kNone, listed_value};
  }
  /// The rows of a view or a gather from `begin` on.
  Operand from_row(std::uint32_t begin) const {
    Operand rest = *this;
    (kind == Kind::gather ? rest.table : rest.first.row) += begin;
    return rest;
  }
};

/// Where an instruction came from, for errors and profiles. An instruction of the backward pass has
/// the origin of the one that it differentiates.
struct Origin {
  static constexpr std::uint16_t kNoCellOp = UINT16_MAX;

  BucketId bucket = kNone;
  std::uint32_t first_node = kNone;  ///< From `Code::add_nodes`, if each row's node is kept.
  /// Whether a better schedule might have saved this bucket: its signature had already had as many
  /// as its longest path needs.
  bool beyond_bound = false;
  /// For a bucket of calls: which of the traced cell's ops it is, if that number fits.
  std::uint16_t cell_op = kNoCellOp;
};

/// One op over `rows` rows of `width` floats. Those of `Form::view` run nothing, and stand for the
/// graph's inputs, for its stored values or for a parameter.
///
/// A *ragged* one has rows of different sizes, such as whole matrices of different samples. Each
/// row then has its own width and dims, and `width` is the largest.
struct Instruction {
  Widths widths() const { return {width, starts}; }
  void set_widths(Widths widths) {
    width = widths.most;
    starts = widths.starts;
  }
  bool is_ragged() const { return starts != kNone; }
  /// How many words of data each row has.
  std::uint32_t data_words() const {
    return attributes.cell == nullptr ? info(op).data_words : attributes.cell->data_words;
  }

  Op op;
  std::uint32_t rows;
  std::uint32_t width;
  std::uint32_t first_word = 0;      ///< From `Code::add_data`, if the op has data.
  ParameterId parameter = kNone;     ///< For an op with the trait `kParameter`.
  bool has_bias = false;             ///< See `LinearView`.
  bool shares_data = false;          ///< Whether one row's data serves for all.
  std::uint32_t starts = kNone;      ///< See `Widths`.
  std::uint32_t first_dims = kNone;  ///< From `Code::add_data`, if each row has its own.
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
  ValueId append(const Instruction& instruction, std::span<const Operand> operands);
  /// Appends an instruction and returns all of its value.
  Operand emit(const Instruction& instruction, std::initializer_list<Operand> operands) {
    return whole(append(instruction, {operands.begin(), operands.size()}));
  }
  void mark_completes_gradient(ValueId id) { instructions_[id].completes_gradient = true; }

  /// Stores `words`, and returns where they start.
  std::uint32_t add_data(std::span<const std::uint32_t> words);
  /// Gives all of an instruction's rows the same data.
  void share_data(Instruction& instruction, std::span<const std::uint32_t> words) {
    instruction.first_word = add_data(words);
    instruction.shares_data = true;
  }
  /// Ragged widths, of which row r has `width_of(r)`. That may read the code, but not add to it.
  template <class WidthOf>
  Widths add_widths(std::size_t rows, const WidthOf& width_of) {
    Widths widths(0, narrow(words_.size()));
    words_.resize(words_.size() + rows + 1);
    std::uint64_t total = 0;
    for (std::uint32_t row = 0; row < rows; ++row) {
      const std::uint32_t width = width_of(row);
      widths.most = std::max(widths.most, width);
      words_[widths.starts + row + 1] = narrow(total += width);
    }
    if (total >= kNone) reject_size();
    return widths;
  }
  /// Stores a node for each row, and returns an origin's `first_node` for them.
  std::uint32_t add_nodes(std::span<const NodeId> nodes);

  /// Room for the refs of one operand. Fill it, and pass it to one of the next two functions before
  /// asking for more.
  std::span<Ref> new_refs(std::size_t count) {
    if (refs_.size() + count >= kNone) reject_size();
    return {refs_.extend(count), count};
  }
  /// The operand whose row r reads `refs[r]`. It keeps an index list only if it must.
  Operand rows_operand(std::span<const Ref> refs, Widths widths);
  /// The operand whose row r reads `terms` from `starts[r]` up to the next start, or to the end.
  Operand lists_operand(std::span<const Ref> terms, std::span<const std::uint32_t> starts,
                        Widths widths);
  /// The operand whose row r reads `ref_of(r)`.
  template <class RefOf>
  Operand gather(std::size_t rows, Widths widths, const RefOf& ref_of) {
    const std::span<Ref> refs = new_refs(rows);
    for (std::size_t row = 0; row < rows; ++row) refs[row] = ref_of(narrow(row));
    return rows_operand(refs, widths);
  }

  Widths take_rows(Widths widths, std::span<const std::uint32_t> rows);
  /// The operand that reads the given rows of another.
  Operand take_rows(const Operand& operand, std::span<const std::uint32_t> rows);
  /// `instruction` with only the given rows, and their data and nodes.
  Instruction take_rows(Instruction instruction, std::span<const std::uint32_t> rows);

  /// Throws because an instruction would have more rows or floats than 32 bits can count.
  [[noreturn]] static void reject_size();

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
  /// The data of an instruction's rows, end to end, from `first_row` on; or the data that they
  /// share.
  std::span<const std::uint32_t> data(ValueId id, std::size_t first_row = 0) const {
    const Instruction& instruction = instructions_[id];
    const std::size_t per_row = instruction.data_words();
    if (instruction.shares_data) return {words_.data() + instruction.first_word, per_row};
    return {words_.data() + instruction.first_word + first_row * per_row,
            (instruction.rows - first_row) * per_row};
  }
  /// One of the words that `add_data` has stored.
  std::uint32_t word(std::uint32_t position) const { return words_[position]; }
  Dims dims(const Instruction& instruction, std::size_t row) const {
    if (instruction.first_dims == kNone) return instruction.attributes.dims;
    return Dims(&words_[instruction.first_dims + row * Dims::kWords]);
  }
  std::uint32_t width(Widths widths, std::size_t row) const {
    if (widths.starts == kNone) return widths.most;
    return words_[widths.starts + row + 1] - words_[widths.starts + row];
  }
  /// How many floats the rows before `row` have.
  std::size_t start(Widths widths, std::size_t row) const {
    return widths.starts == kNone ? row * widths.most : words_[widths.starts + row];
  }
  /// How many floats a value has in all.
  std::size_t floats(ValueId id) const {
    return start(instructions_[id].widths(), instructions_[id].rows);
  }
  /// How many floats into its value a position is.
  std::size_t offset(Ref ref) const {
    return start(instructions_[ref.value].widths(), ref.row) + ref.column;
  }
  /// The position `floats` after another, in the row that it falls into. Within a ragged value,
  /// that must be the same row.
  Ref advance(Ref ref, std::uint32_t floats) const {
    const Instruction& source = instructions_[ref.value];
    const std::uint32_t column = ref.column + floats;
    if (column < source.width || source.is_ragged() || source.width == 0) {
      return {ref.value, ref.row, column};
    }
    return {ref.value, ref.row + column / source.width, column % source.width};
  }
  /// The node of each row. Empty unless they were kept.
  std::span<const NodeId> nodes(const Instruction& instruction) const {
    if (instruction.origin.first_node == kNone) return {};
    return {nodes_.data() + instruction.origin.first_node, instruction.rows};
  }

  Operand whole(ValueId id) const {
    return {Operand::Kind::view, instructions_[id].width, {id, 0, 0}, 0, instructions_[id].starts};
  }
  /// What one row of an operand reads. Not for lists.
  Ref ref(const Operand& operand, std::uint32_t row) const {
    const Ref& first = operand.first;
    if (operand.kind == Operand::Kind::view) return {first.value, first.row + row, first.column};
    if (operand.kind == Operand::Kind::repeat) return first;
    const Ref& listed = refs_[operand.table + row];
    return {listed.value, listed.row, listed.column + first.column};
  }
  /// Calls `visit(a function from a row to its ref)`. A loop within that is compiled for each kind
  /// of operand, and so need not test the kind for each row. Not for lists.
  template <class Visit>
  [[gnu::always_inline]] void with_refs(const Operand& operand, const Visit& visit) const {
    const Ref first = operand.first;
    if (operand.kind == Operand::Kind::gather) {
      return visit([listed = refs_.data() + operand.table, first](std::uint32_t row) {
        return Ref{listed[row].value, listed[row].row, listed[row].column + first.column};
      });
    }
    visit([first, step = operand.kind == Operand::Kind::view ? 1U : 0U](std::uint32_t row) {
      return Ref{first.value, first.row + row * step, first.column};
    });
  }
  /// What one row of a lists operand reads.
  std::span<const Ref> list(const Operand& operand, std::uint32_t row) const {
    const std::uint32_t* start = &words_[operand.table + row];
    return {refs_.data() + start[0], refs_.data() + start[1]};
  }
  /// Whether some row of a list op has no terms.
  bool has_empty_list(ValueId id) const {
    const auto first = words_.begin() + operands(id).front().table;
    return std::adjacent_find(first, first + instructions_[id].rows + 1) !=
           first + instructions_[id].rows + 1;
  }
  /// Calls `visit` with all that one row of an operand reads, whatever its kind.
  template <class Visit>
  void for_refs(const Operand& operand, std::uint32_t row, const Visit& visit) const {
    if (operand.kind != Operand::Kind::lists) return visit(ref(operand, row));
    for (const Ref& term : list(operand, row)) visit(term);
  }
  /// Part of a gather's index list.
  std::span<const Ref> index_list(const Operand& gather, std::size_t first,
                                  std::size_t count) const {
    return {refs_.data() + gather.table + first, count};
  }
  /// The index list of an operand with `rows` rows, or all the terms of its lists. Empty for a view
  /// or a repeat.
  std::span<const Ref> listed_refs(const Operand& operand, std::uint32_t rows) const;
  /// Whether each of an operand's `rows` rows reads within the same row of a value with as many.
  bool aligned(const Operand& operand, std::uint32_t rows) const {
    if (operand.kind != Operand::Kind::view) return false;
    const Instruction& source = instructions_[operand.first.value];
    return source.rows == rows && operand.first.column + operand.width <= source.width;
  }
  /// Whether two operands with `rows` rows read the same memory.
  bool same_rows(const Operand& a, const Operand& b, std::uint32_t rows) const;

 private:
  void note_reads(const Instruction& instruction, std::span<const Operand> operands);

  std::uint32_t phase_ = 0;
  IdArray<ValueId, Instruction> instructions_;
  FlatArray<Operand> operands_;
  FlatArray<Read> reads_;
  FlatArray<Ref> refs_;
  // Rows' data, dims and widths, and where lists start in `refs_`.
  std::vector<std::uint32_t> words_;
  std::vector<NodeId> nodes_;
  // Reads are numbered from 1, and truncating takes no number back. With the number of each value's
  // last one, an instruction lists it only once.
  std::uint64_t next_read_ = 1;
  IdArray<ValueId, std::uint64_t> last_read_;
};

}  // namespace copse::detail
