#pragma once

#include <optional>
#include <vector>

#include "scheduler/profile/casebook.h"
#include "scheduler/profile/prices.h"

namespace copse::detail {

/// Finds products that an earlier round has computed too, from the same inputs and weights. Each
/// node gets a hash of all that its value depends on.
class Repeats {
 public:
  /// It looks at no more of a round's nodes than this.
  static constexpr std::uint32_t kMostNodes = 4096;

  void begin_graph() { hashes_.clear(); }
  void examine(const FinishedRound& round);
  Repeats& operator+=(const Repeats& other);

  /// The share of the products' work that was repeated.
  double share() const { return ratio(repeated_, examined_); }
  /// `cost` is that of the whole run.
  std::optional<Finding> finding(const Cost& cost) const;

 private:
  /// A product that has been computed. The table has one for each value of a hash's top bits.
  struct Seen {
    std::uint32_t hash = 0, round = 0;
  };

  std::uint64_t hash_of(const FinishedRound& round, NodeId node);
  std::uint64_t hash_of(const Tape& tape, const Signature& signature);
  std::uint64_t number_of(const void* address);

  double examined_ = 0, repeated_ = 0;
  std::uint32_t round_ = 0;
  std::uint64_t next_unique_ = 0;
  std::vector<Seen> seen_;
  /// Addresses differ from run to run, so they are numbered, and the hashes do not.
  FlatMap<const void*, std::uint64_t> numbers_;
  IdVector<NodeId, std::uint64_t> hashes_;  // Of the graph. 0 for a node that has none yet.
  IdVector<SignatureId, std::uint64_t> signature_hashes_;  // Likewise, of the round.
};

}  // namespace copse::detail
