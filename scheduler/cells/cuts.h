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

#include <span>
#include <vector>

#include "scheduler/cells/library.h"
#include "scheduler/cells/runs.h"

namespace copse::detail {

/// A cell of a run, or one loose node. Positions count from the run's first node, and words from
/// that node's first argument.
struct Piece {
  /// A node of a cell that is read outside it.
  struct Output {
    std::uint32_t position;
    std::uint32_t op;  ///< Its number among the cell's ops.
  };

  std::uint32_t position;  ///< Of its last node.
  CellId cell = kNone;
  /// The words that are the cell's inputs, followed by those that are its data.
  std::uint32_t first_word = 0, input_count = 0, word_count = 0;
  std::uint32_t first_output = 0, output_count = 0;
};

class Cutter {
 public:
  /// For a new tape.
  void clear();
  void begin_round() { ++round_; }

  /// The pieces of a run, each before those that it reads. `read` has a bit for each of the run's
  /// nodes that is read outside it. It tells the library which outputs the round needs. The result
  /// is empty if there is no cell, and is valid until the next call.
  std::span<const Piece> cut(const Tape& tape, const RunFinder& runs, PatternId pattern,
                             std::uint64_t read, CellLibrary& library) {
    std::uint32_t id = pattern < latest_cuts_.end_id() ? latest_cuts_[pattern] : kNone;
    while (id != kNone && cuts_[id].read != read) id = cuts_[id].earlier;
    if (id == kNone || cuts_[id].round != round_) {
      id = prepare(tape, runs, pattern, read, id, library);
    }
    if (id == kNone) return {};
    return {pieces_.data() + cuts_[id].first_piece, cuts_[id].piece_count};
  }

  std::span<const std::uint32_t> words(const Piece& piece) const {
    return {words_.data() + piece.first_word, piece.word_count};
  }
  std::span<const Piece::Output> outputs(const Piece& piece) const {
    return {outputs_.data() + piece.first_output, piece.output_count};
  }

 private:
  class Analysis;
  struct Cut {
    std::uint64_t read;
    std::uint32_t earlier;  ///< Another cut of the same pattern.
    std::uint32_t number;   ///< Among those.
    std::uint32_t first_piece, piece_count;
    std::uint32_t round;  ///< The last that used it.
  };

  /// Makes the cut if `id` is `kNone`, and readies it for this round.
  std::uint32_t prepare(const Tape& tape, const RunFinder& runs, PatternId pattern,
                        std::uint64_t read, std::uint32_t id, CellLibrary& library);

  std::uint32_t round_ = 0;
  IdVector<PatternId, std::uint32_t> latest_cuts_;
  std::vector<Cut> cuts_;
  std::vector<Piece> pieces_;
  std::vector<std::uint32_t> words_;
  std::vector<Piece::Output> outputs_;
  std::vector<BodyOp> body_;
};

}  // namespace copse::detail
