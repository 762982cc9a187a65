#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "runtime/support/word_table.h"
#include "scheduler/cells/compile.h"

namespace copse::detail {

/// The cells that one workspace has met, and their programs. It outlives graphs, and holds nothing
/// of them: a cell has ops and widths, but no weights.
///
/// Which nodes make up a cell is decided from the tape alone. The library only saves compiling it
/// again, so what it remembers changes no bit of any result.
class CellLibrary {
 public:
  CellId intern(std::span<const BodyOp> body);
  /// How many cells or programs it has, whichever is more.
  std::size_t size() const { return std::max(cells_.size(), programs_.size()); }

  /// All the instances of a cell in a round share one program, which has every output that any of
  /// them needs.
  void begin_round() { ++round_; }
  void want_output(CellId id, std::uint32_t op);
  const CompiledCell& forward(CellId id) {
    const Entry& entry = cells_[id];
    const bool is_ready = entry.program != nullptr && entry.program->outputs == entry.outputs;
    return is_ready ? *entry.program : find_forward(id);
  }
  /// See `compile_backward`.
  const CompiledCell& backward(const CompiledCell& forward, std::uint64_t upstream,
                               std::uint64_t wanted);

 private:
  struct Entry {
    std::uint64_t round = 0, outputs = 0;
    const CompiledCell* program = nullptr;  ///< The last one that was asked for.
  };

  const CompiledCell& find_forward(CellId id);
  std::vector<BodyOp> body_of(CellId id) const;

  std::uint64_t round_ = 0;
  WordTable bodies_;
  std::vector<std::uint32_t> words_;
  IdVector<CellId, Entry> cells_;
  /// By cell, outputs and, for a backward one, the two sets that it was compiled for.
  std::map<std::tuple<CellId, std::uint64_t, std::uint64_t, std::uint64_t>, CompiledCell> programs_;
};

}  // namespace copse::detail
