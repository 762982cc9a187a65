#pragma once

#include <vector>

#include "scheduler/profile/casebook.h"
#include "scheduler/profile/finished_round.h"

namespace copse::detail {

/// Finds the work and the memory that a round could have done without. It looks at every round.
class Needless {
 public:
  explicit Needless(Casebook& cases) : cases_(cases) {}

  void begin_graph() { last_kept_ = {}; }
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
  void list_tables(const FinishedRound& round);
  ParameterId table_in(const FinishedRound& round, NodeId node) const;
  ParameterId table_read_by(const FinishedRound& round, NodeId node) const;

  Casebook& cases_;
  std::vector<ValueId> instructions_;
  std::vector<Table> tables_;  // In order.
  IdVector<ParameterId, bool> is_read_in_part_;
  /// What the graph's last round was charged for keeping values, which a further round excuses.
  Waste last_kept_;
  CaseId kept_case_ = kNone;
};

}  // namespace copse::detail
