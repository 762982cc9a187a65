#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include <copse/profile.h>

#include "scheduler/profile/finished_round.h"

namespace copse::detail {

/// Blames each step's waste on a cause, and adds it up by cause and place.
class Diagnosis {
 public:
  void begin_graph();
  void examine(const FinishedRound& round, Policy policy);
  /// A sum has none of the state of a graph, so it must not be asked to `examine` again.
  Diagnosis& operator+=(const Diagnosis& other);

  std::vector<Finding> findings() const;

 private:
  using Cause = Finding::Cause;
  using Key = std::pair<Cause, std::string>;  // A cause, and the place where it arises.

  struct Case {
    Key key;
    double waste = 0;
    Index steps = 0, small_steps = 0;
    /// The number of variants or rounds in the worst instance, which the texts describe.
    Index extent = 0;
    std::string explanation, suggestion;
  };
  /// An instruction of the round. Those of one `group` could have merged, but for their `variant`.
  struct Candidate {
    std::tuple<Op, std::uint32_t, ScopeId, std::uint64_t> group;
    std::uint64_t variant;
    ValueId value;
  };

  std::uint32_t find_case(Cause cause, std::string place);
  std::uint32_t blame_round(const FinishedRound& round, Policy policy);
  void list_varied(const FinishedRound& round);
  void blame_variants(const FinishedRound& round, Cause cause);
  void explain_variants(const FinishedRound& round, std::span<const Candidate> group,
                        Index variants, Case& found) const;
  std::uint32_t blame_step(const FinishedRound& round, const Step& step, Policy policy);

  std::vector<Case> cases_;
  std::map<Key, std::uint32_t> case_ids_;
  double cost_ = 0;  // Of all steps.

  // Of the graph.
  IdVector<BucketId, std::uint32_t> case_of_bucket_;
  IdVector<ValueId, std::uint32_t> depths_;
  std::map<std::pair<const char*, int>, Index> rounds_by_site_;

  std::vector<ValueId> varied_;
  std::vector<Candidate> candidates_;
};

}  // namespace copse::detail
