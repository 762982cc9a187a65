#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "scheduler/profile/casebook.h"
#include "scheduler/profile/finished_round.h"

namespace copse::detail {

/// Blames what steps cost however few their rows are on the reason why there were so many of them.
class SmallSteps {
 public:
  explicit SmallSteps(Casebook& cases) : cases_(cases) {}

  void begin_graph();
  /// Call it for every round, and before `examine`.
  void count(const FinishedRound& round);
  /// `weight` is how many such rounds it stands for.
  void examine(const FinishedRound& round, double weight);

 private:
  /// A place in the user's code that reads values.
  struct Reader {
    CaseId id = kNone;
    Index rounds = 0;  ///< In this graph.
  };
  /// The buckets from `first` on, up to the next of these, are of rounds that one case explains.
  struct Stretch {
    BucketId first;
    CaseId id;
  };
  /// An instruction of the round. Those of one `group` could have merged, but for their `variant`.
  struct Candidate {
    std::tuple<Op, std::uint32_t, ScopeId, std::uint64_t> group;
    std::uint64_t variant;
    ValueId value;
  };

  CaseId blame_round(const FinishedRound& round);
  void list_varied(const FinishedRound& round);
  void blame_variants(const FinishedRound& round, Cause cause);
  static void explain_variants(const FinishedRound& round, std::span<const Candidate> group,
                               Case& found);
  CaseId case_of(const FinishedRound& round, ValueId id) const;
  CaseId blame_step(const FinishedRound& round, const Step& step);
  CaseId described(Cause cause, std::string_view place, const char* explanation, const char* cure);
  void charge(CaseId id, double time);

  Casebook& cases_;
  std::map<std::tuple<const char*, int, ScopeId>, Reader> readers_;

  // Of the graph.
  std::vector<Reader*> active_readers_;
  std::vector<Stretch> stretches_;

  // Of the round, from its first bucket and its first instruction on.
  std::vector<CaseId> case_of_bucket_;
  std::vector<std::uint32_t> depths_;
  std::vector<ValueId> varied_;
  std::vector<Candidate> candidates_;
};

}  // namespace copse::detail
