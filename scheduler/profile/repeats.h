#pragma once

#include <optional>
#include <vector>

#include "scheduler/profile/casebook.h"
#include "scheduler/profile/prices.h"

namespace copse::detail {

/// Finds products that an earlier round has computed too, from the same inputs and weights. Each
/// node gets a hash of all that its value depends on.
///
/// That is too slow to do all the time. So it only glances at the first nodes of the rounds that it
/// is shown. If many of those were repeats, it *follows* the next rounds, and measures those.
class Repeats {
 public:
  void begin_graph() { hashes_.clear(); }
  /// Whether it needs to be shown every round for now.
  bool is_following() const { return nodes_to_follow_ > 0; }
  void examine(const FinishedRound& round);
  Repeats& operator+=(const Repeats& other);

  /// The share of the products' work that was repeated.
  double share() const { return measured_.share(); }
  /// `cost` is that of the whole run.
  std::optional<Finding> finding(const Cost& cost) const;

 private:
  /// A product that has been computed. The table has one for each value of some bits of a hash.
  struct Seen {
    std::uint32_t hash = 0, round = 0;
  };

  /// The work of some products.
  struct Tally {
    double share() const { return ratio(repeated, fresh + repeated); }
    void operator+=(const Tally& other) {
      fresh += other.fresh;
      repeated += other.repeated;
    }

    double fresh = 0, repeated = 0;
  };

  Tally compare(const FinishedRound& round, IdRange<NodeId> nodes);
  std::uint64_t hash_of(const FinishedRound& round, NodeId node);
  std::uint64_t hash_of(const Tape& tape, const Signature& signature);
  std::uint64_t number_of(const void* address);

  Tally measured_;
  std::uint32_t nodes_to_follow_ = 0, rounds_followed_ = 0;
  std::uint32_t glances_ = 0, next_following_ = 1;  // It follows no sooner than that glance.
  std::uint32_t round_ = 0;
  std::uint64_t next_unique_ = 0;
  std::vector<Seen> seen_;
  /// Addresses differ from run to run, so they are numbered, and the hashes do not.
  FlatMap<const void*, std::uint64_t> numbers_;
  IdVector<NodeId, std::uint64_t> hashes_;  // Of the graph. 0 for a node that has none yet.
  IdVector<SignatureId, std::uint64_t> signature_hashes_;  // Likewise, of the round.
};

}  // namespace copse::detail
