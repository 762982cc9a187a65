#pragma once

#include <vector>

#include "scheduler/profile/casebook.h"
#include "scheduler/profile/finished_round.h"

namespace copse::detail {

/// Finds the work and the memory that a round could have done without. It looks at every round.
class Needless {
 public:
  explicit Needless(Casebook& cases) : cases_(cases) {}

  void begin_graph() {
    last_kept_ = {};
    small_parameters_ = 0;
  }
  /// Returns the instructions whose work was needless, in order.
  std::span<const ValueId> count(const FinishedRound& round);

 private:
  /// A value that is all of a large parameter, or is computed from that and from constants alone.
  struct Table {
    BucketId bucket;
    ParameterId parameter;
  };

  void blame_recomputed(const FinishedRound& round);
  void blame_kept(const FinishedRound& round);
  void blame_tables(const FinishedRound& round);
  bool has_large_parameter(const Tape& tape);
  void list_tables(const FinishedRound& round);
  ParameterId table_in(const FinishedRound& round, NodeId node) const;
  ParameterId table_read_by(const FinishedRound& round, NodeId node) const;

  Casebook& cases_;
  std::vector<ValueId> instructions_;
  std::vector<BucketId> buckets_;
  std::vector<Table> tables_;              // In order.
  std::vector<ParameterId> read_in_part_;  // In order.
  std::uint32_t small_parameters_ = 0;     // How many of the graph's first ones are no table.
  /// What the graph's last round was charged for keeping values, which a further round excuses.
  Waste last_kept_;
  CaseId kept_case_ = kNone;
};

}  // namespace copse::detail
