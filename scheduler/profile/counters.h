#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include <copse/profile.h>

#include "scheduler/profile/finished_round.h"

namespace copse::detail {

/// The figures of a profile, in a form that counts without allocating once it is warm.
class Counters {
 public:
  void count(const FinishedRound& round);
  /// Call it once the programs of cells have been freed, since others may take their addresses.
  void forget_cells();
  void count_update(double seconds) { totals_.seconds.execute += seconds; }
  /// Adding merges ops and scopes by their names, and loses their ids. So do not call `count` on
  /// the result.
  Counters& operator+=(const Counters& other);

  /// The profile, without an estimate, findings or a trace.
  Profile profile() const;

 private:
  /// The forward or the backward pass.
  struct Direction {
    /// Its ops are indexed by `op_ids_`, and its scopes by their ids.
    PassProfile figures;
    /// From the start of its first kernel to the end of its last, times the tracks in use.
    double track_seconds = 0;
  };
  /// The instructions that run one cell, or its gradient, counted as if that were one op.
  struct CellTally {
    bool goes_back;
    /// The id of each of its ops, and that op's share of its work.
    std::vector<std::pair<std::uint32_t, double>> ops;
    PartProfile counts;
  };

  Direction& pass(bool backward) { return passes_[backward ? 1 : 0]; }
  std::uint32_t id_of(WrittenOp op);
  void time_steps(const FinishedRound& round);
  void count_step(const FinishedRound& round, StepId id);
  void count_instruction(const FinishedRound& round, ValueId id, double seconds);
  PartProfile& tally_of_cell(const FinishedRound& round, ValueId id);
  CellTally make_tally(const Tape& tape, const CellProgram& cell, NodeId last_node);
  /// Shares the tallies of one direction out among `ops`.
  void add_tallies(bool backward, std::vector<PartProfile>& ops) const;

  Profile totals_;
  std::array<Direction, 2> passes_;
  double work_ = 0, critical_path_ = 0;
  std::map<std::string, std::uint32_t, std::less<>> op_ids_;
  FlatMap<const void*, std::uint32_t> ids_of_literals_;  // A quicker way to the same.
  FlatMap<const void*, CellTally> tallies_;              // By program.
  std::vector<Track> tracks_;

  struct StepTime {
    double busy = 0, longest_tile = 0;
    /// The seconds on the longest path to the step, in the forward and in the backward pass.
    std::array<double, 2> path_before{};
  };
  IdVector<StepId, StepTime> step_times_;
};

}  // namespace copse::detail
