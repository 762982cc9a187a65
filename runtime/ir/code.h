#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "runtime/ir/op.h"
#include "runtime/support/flat_array.h"
#include "runtime/tape/recorder.h"

namespace copse::detail {

/// Names an instruction and the matrix that it yields, which has a row per merged node.
using ValueId = std::uint32_t;

/// A position in a value.
struct Ref {
  ValueId value;
  std::uint32_t row;
  std::uint32_t column;

  bool operator==(const Ref&) const = default;
};

/// Where each row of an instruction finds one of its operands: `width` floats from a `Ref` on.
struct Operand {
  enum class Kind : std::uint8_t {
    view,    ///< Row r reads r rows below `first`.
    repeat,  ///< Every row reads `first`.
    gather,  ///< Row r reads `Code::refs[table + r]`, moved right by `first.column`.
    lists,   ///< Row r reads the refs from `Code::words[table + r]` up to the next word's.
  };

  Kind kind;
  std::uint32_t width;
  Ref first{kNone, 0, 0};
  std::uint32_t table = 0;

  /// A range of this operand's columns. Not for lists.
  Operand columns(std::uint32_t begin, std::uint32_t count) const {
    return {kind, count, {first.value, first.row, first.column + begin}, table};
  }
};

/// The bucket that an instruction, or the one that it differentiates, came from.
struct Origin {
  std::uint32_t bucket = kNone;
  std::uint32_t first_node = kNone;  ///< Of one per row, in `Code::nodes`, if they are kept.
  bool beyond_bound = false;         ///< Whether its key had used up its lower bound on buckets.
};

/// One op over `rows` rows of `width` floats. Those of `Form::view` stand for memory outside the
/// executor.
struct Instruction {
  Op op;
  std::uint32_t rows;
  std::uint32_t width;
  std::uint32_t first_word = 0;   ///< The rows' data, in `Code::words`.
  ParameterId parameter = kNone;  ///< The one that it multiplies by, stands for or adds to.
  bool has_bias = false;          ///< Whether the last operand of a `linear` is its bias.
  Attributes attributes;
  ValueId after = kNone;  ///< An instruction that must finish first, though it is not read.
  Origin origin;

  // Set by `Code::append`.
  std::uint32_t phase = 0;
  bool needs_gradient = false;
  std::uint32_t first_operand = 0, operand_count = 0;
  std::uint32_t first_read = 0, read_count = 0;
};

/// An instruction's dependence on a value.
struct Read {
  ValueId value;
  bool aligned;  ///< Both have the same rows, and row r needs only row r.
};

/// The merged graph: batched instructions in topological order, each value written once. It names
/// no address and no device.
class Code {
 public:
  /// How long each array was at some point.
  struct Mark {
    std::size_t instructions = 0, operands = 0, reads = 0, refs = 0, words = 0, nodes = 0;
  };

  FlatArray<Ref> refs;
  std::vector<std::uint32_t> words;
  std::vector<NodeId> nodes;  ///< On the tape, for `check_finite` and for logs of uses.

  /// Within one plan, what is appended from now on waits for all that was appended before.
  void begin_phase() { ++phase_; }
  ValueId append(Instruction instruction, std::span<const Operand> operands);
  /// Appends an instruction and returns all of its value.
  Operand emit(const Instruction& instruction, std::initializer_list<Operand> operands) {
    return whole(append(instruction, {operands.begin(), operands.size()}));
  }

  /// Appends the same data for each of `rows` rows, and returns where it starts.
  std::uint32_t repeat_words(std::span<const std::uint32_t> data, std::uint32_t rows);

  /// The operand whose rows read `refs` from `first` to the end. If they need no index list, they
  /// are removed again.
  Operand close_operand(std::uint32_t first, std::uint32_t width);
  /// The operand that reads the given rows of another.
  Operand take_rows(const Operand& operand, std::span<const std::uint32_t> rows);

  ValueId size() const { return narrow(instructions_.size()); }
  const Instruction& operator[](ValueId id) const { return instructions_[id]; }
  std::span<const Operand> operands(ValueId id) const {
    return {operands_.data() + instructions_[id].first_operand, instructions_[id].operand_count};
  }
  /// The distinct values that an instruction depends on.
  std::span<const Read> reads(ValueId id) const {
    return {reads_.data() + instructions_[id].first_read, instructions_[id].read_count};
  }

  Operand whole(ValueId id) const {
    return {Operand::Kind::view, instructions_[id].width, {id, 0, 0}};
  }
  /// What one row of an operand reads. Not for lists.
  Ref ref(const Operand& operand, std::uint32_t row) const {
    const Ref& first = operand.first;
    if (operand.kind == Operand::Kind::view) return {first.value, first.row + row, first.column};
    if (operand.kind == Operand::Kind::repeat) return first;
    const Ref& listed = refs[operand.table + row];
    return {listed.value, listed.row, listed.column + first.column};
  }
  /// What one row of a lists operand reads.
  std::span<const Ref> list(const Operand& operand, std::uint32_t row) const {
    return {refs.data() + words[operand.table + row], refs.data() + words[operand.table + row + 1]};
  }
  /// The index list of an operand with `rows` rows; empty if it needs none.
  std::span<const Ref> listed_refs(const Operand& operand, std::uint32_t rows) const;
  /// Whether an operand with `rows` rows reads all the rows of one value, in order.
  bool aligned(const Operand& operand, std::uint32_t rows) const {
    return operand.kind == Operand::Kind::view && instructions_[operand.first.value].rows == rows;
  }
  bool same_rows(const Operand& a, const Operand& b, std::uint32_t rows) const;

  Mark mark() const;
  void truncate(const Mark& mark);

 private:
  void note_read(ValueId value, bool is_aligned, std::uint32_t first_read);

  std::uint32_t phase_ = 0;
  std::vector<Instruction> instructions_;
  std::vector<Operand> operands_;
  std::vector<Read> reads_;
  std::vector<std::uint32_t> last_read_;  // Per value: a hint at its place in `reads_`.
};

}  // namespace copse::detail
