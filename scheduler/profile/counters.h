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
  /// The instructions of one round that run the same cell, counted as if that were one op.
  struct CellTally {
    const CellProgram* forward;  ///< The cell's own program, even for its gradient.
    bool goes_back;
    NodeId last_node;  ///< Of one instance.
    PartProfile counts;
  };

  Direction& pass(bool backward) { return passes_[backward ? 1 : 0]; }
  PartProfile& op_named(const char* name, bool is_literal, bool backward);
  void time_steps(const FinishedRound& round);
  void count_step(const FinishedRound& round, StepId id);
  void count_instruction(const FinishedRound& round, ValueId id, double seconds);
  PartProfile& tally_of_cell(const FinishedRound& round, ValueId id);
  /// Shares the tallies out among the ops of their cells.
  void flush_tallies(const Tape& tape);

  Profile totals_;
  std::array<Direction, 2> passes_;
  double work_ = 0, critical_path_ = 0;
  std::map<std::string, std::uint32_t, std::less<>> op_ids_;
  FlatMap<const void*, std::uint32_t> ids_of_literals_;  // A quicker way to the same.
  std::vector<CellTally> tallies_;
  std::vector<Track> tracks_;

  struct StepTime {
    double busy = 0, longest_tile = 0;
    /// The seconds on the longest path to the step, in the forward and in the backward pass.
    std::array<double, 2> path_before{};
  };
  IdVector<StepId, StepTime> step_times_;
};

}  // namespace copse::detail
