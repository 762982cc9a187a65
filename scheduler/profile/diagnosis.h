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
  void examine(const Evaluated& evaluation, Policy policy);
  /// The sum can examine no more.
  Diagnosis& operator+=(const Diagnosis& other);

  std::vector<Finding> findings() const;

 private:
  using Cause = Finding::Cause;
  using Key = std::pair<Cause, std::string>;  // With the place.

  struct Case {
    Key key;
    double waste = 0;
    Index steps = 0, small_steps = 0;
    /// Of the worst instance, the one with the most variants or rounds.
    Index extent = 0;
    std::string explanation, suggestion;
  };
  /// A bucket of the round, as one of those that could have merged.
  struct Candidate {
    std::tuple<Op, std::uint32_t, ScopeId, std::uint64_t> group;
    std::uint64_t variant;
    ValueId value;
  };

  std::uint32_t find_case(Cause cause, std::string place);
  std::uint32_t blame_round(const Evaluated& evaluation, Policy policy);
  void list_varied(const Evaluated& evaluation);
  void blame_variants(const Evaluated& evaluation, Cause cause);
  void explain_variants(const Evaluated& evaluation, std::span<const Candidate> group,
                        Index variants, Case& found) const;
  std::uint32_t blame_step(const Evaluated& evaluation, const Step& step, Policy policy);

  std::vector<Case> cases_;
  std::map<Key, std::uint32_t> case_ids_;
  double cost_ = 0;  // Of all steps.

  // Of the graph.
  std::vector<std::uint32_t> case_of_bucket_;
  std::vector<std::uint32_t> depths_;  // Per value.
  std::map<std::pair<const char*, int>, Index> rounds_by_site_;

  std::vector<ValueId> varied_;
  std::vector<Candidate> candidates_;
};

}  // namespace copse::detail
