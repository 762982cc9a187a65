#pragma once

// Cuts a run into cells, given which of its nodes are read from outside it.
//
// A cell waits for all of its inputs, so each of its outputs must truly depend on them all. If not,
// it would hold up a product that could have run sooner. So each output has a *key*, the set of
// inputs that it depends on, and every other op takes the key of its readers. Connected ops with
// one key are a group, which also parts two cells that were written interleaved. A group becomes a
// cell if enough of its values are read only inside it, and is otherwise left as *loose* nodes.
//
//   #5 = tanh(#1)     #6 = exp(#2)
//   #7 = mul(#5, #3)  #8 = neg(#6)                  ==>    cell(#1, #3) of #5 #7 #9
//   #9 = abs(#7)      read outside: #8 #9                  loose: #6 #8

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/cells/library.h"
#include "scheduler/cells/runs.h"

namespace copse::detail {

/// A cell of a run, or one loose node. Positions count from the run's first node, and words from
/// that node's first argument.
struct Piece {
  std::uint32_t position;  ///< Of its last node.
  CellId cell = kNone;
  /// The words that are the cell's inputs, followed by those that are its data.
  std::uint32_t first_word = 0, input_count = 0, word_count = 0;
  std::uint32_t first_output = 0;
};

/// A node of a cell that is read outside it. A cell's outputs are listed in order, and end with its
/// last node.
struct CellOutput {
  std::uint16_t distance;  ///< How far it is before that last node.
  std::uint16_t op;        ///< Its number among the cell's ops.
  std::uint32_t part = 0;  ///< Its number among the results of the latest round's program.
};

/// Calls `visit` with each output of one cell, from its first to the one at distance 0.
template <class Output, class Visit>
[[gnu::always_inline]] inline void for_cell_outputs(Output* output, const Visit& visit) {
  for (; output->distance != 0; ++output) visit(*output);
  visit(*output);
}

/// It outlives graphs. A cut follows from a run's ops and widths alone, so the next graph finds it
/// by those, and remembering it changes nothing but the time.
class Cutter {
 public:
  /// For a new tape.
  void clear();
  /// How many cuts it remembers.
  std::size_t size() const { return cuts_.size(); }

  void begin_round();
  /// The pieces of a run, each before those that it reads. `read` has a bit for each of the run's
  /// nodes that is read outside it. It tells the library which outputs the round needs. The result
  /// is empty if there is no cell, and is valid until the next call.
  std::span<const Piece> cut(const Tape& tape, const RunFinder& runs, PatternId pattern,
                             std::uint64_t read, CellLibrary& library) {
    const Use* use = pattern < latest_uses_.end_id() ? latest_uses_[pattern] : nullptr;
    while (use != nullptr && use->read != read) use = use->earlier;
    if (use == nullptr || !use->is_in_round) [[unlikely]] {
      return prepare(tape, runs, pattern, read, library);
    }
    return use->pieces;
  }
  /// Call it once all runs are cut, which settles the round's programs.
  void end_round(CellLibrary& library);

  std::span<const std::uint32_t> words(const Piece& piece) const {
    return {words_.data() + piece.first_word, piece.word_count};
  }
  /// All pieces' lists. Valid until the next `cut`.
  const CellOutput* outputs() const { return outputs_.data(); }

 private:
  class Analysis;
  /// A cut, as one of this tape's patterns has it.
  struct Use {
    std::uint64_t read;
    std::span<const Piece> pieces;
    Use* earlier;  ///< Another of the same pattern.
    bool is_in_round = false;
  };

  std::span<const Piece> prepare(const Tape& tape, const RunFinder& runs, PatternId pattern,
                                 std::uint64_t read, CellLibrary& library);
  std::span<const Piece> find_cut(const Tape& tape, const RunFinder& runs, const Pattern& pattern,
                                  std::uint64_t read, CellLibrary& library);
  /// Calls `visit(cell, output)` for the outputs of all cells among some pieces.
  template <class Visit>
  void for_outputs(std::span<const Piece> pieces, const Visit& visit);

  // Of all tapes.
  WordTable descriptions_;
  std::vector<std::optional<std::vector<Piece>>> cuts_;  // By description.
  std::vector<std::uint32_t> words_;
  std::vector<CellOutput> outputs_;

  // Of this one.
  IdVector<PatternId, Use*> latest_uses_;
  std::deque<Use> uses_;  // Those from `use_count_` on are spare.
  std::size_t use_count_ = 0;
  std::vector<Use*> of_round_;

  std::vector<BodyOp> body_;
  FlatArray<std::uint32_t> description_;
};

}  // namespace copse::detail
