#pragma once

// Finds the *runs* of a tape: the stretches of cheap ops on vectors that lie between its products.
// Runs of the same ops, wired in the same way, have one *pattern*.
//
//   #3 = linear(W, #2)                 #8  = linear(W, #7)
//   #4 = tanh(#3)         a run        #9  = tanh(#8)         another, with the same pattern
//   #5 = mul(#4, #1)                   #10 = mul(#9, #6)
//   #6 = add(#5, #4)                   #11 = add(#10, #9)
//
// What follows a product is nearly always what followed it last time. Checking that guess costs a
// few machine instructions for each node, and no later pass needs to visit those nodes again.

#include <span>
#include <vector>

#include "runtime/tape/tape.h"

namespace copse::detail {

using PatternId = Id<struct PatternTag>;

/// What a node can be in a run.
enum class Role : std::uint8_t {
  boundary,       ///< No part of one.
  passenger,      ///< A parameter, a constant or a mask: within a run, but an input of its cells.
  member,         ///< An op that a cell can hold, or a slice.
  frozen_member,  ///< Likewise under `NoGrad`. A run has members of only one kind.
};

Role role_of(const Tape& tape, const Signature& signature);

/// A cell is quicker than its ops alone if this many of them are read only inside it. Slices do not
/// count.
constexpr std::uint32_t kLeastInnerOps = 2;
constexpr std::uint32_t kLeastCellOps = kLeastInnerOps + 1;
/// A run has at most this many nodes, and they have at most this many operands together.
constexpr std::uint32_t kMostRunSize = 62;

struct Pattern {
  NodeId example;  ///< The first node of its first run.
  std::uint32_t size = 0;
  std::uint32_t ops = 0;  ///< Its members that are not slices.
  bool is_full = false;   ///< Whether it ends for want of room, rather than at a boundary.
  Role kind = Role::member;
  /// Its checks: those of signatures, and then those of arguments.
  std::uint32_t first_check = 0, first_argument_check = 0, end_of_checks = 0;
  std::uint32_t first_tie = 0, tie_count = 0;
  std::uint32_t count = 0;  ///< How many runs have it in this round.
};

struct Run {
  NodeId first;
  std::uint32_t size;
  PatternId pattern;
};

class RunFinder {
 public:
  /// For a new tape.
  void clear();
  /// The runs among some nodes that are worth making cells of, in order. It depends on the tape
  /// alone, and is valid until the next call.
  std::span<const Run> find(const Tape& tape, IdRange<NodeId> range);

  const Pattern& operator[](PatternId id) const { return patterns_[id]; }
  /// Whether the last `find` left out runs because there were too many patterns.
  bool had_many_patterns() const { return of_round_.size() > kFewPatterns; }
  Role role(SignatureId id) const { return signatures_[id].role; }

 private:
  static constexpr std::size_t kFewPatterns = 12;

  struct SignatureFacts {
    Role role;
    PatternId next = kNone;  ///< Of the last run that followed a node of this signature.
  };
  using FourWords [[gnu::vector_size(4 * sizeof(std::uint32_t))]] = std::uint32_t;
  /// What some bits of four words must be. The words are the signatures of a run's nodes, or their
  /// arguments less the run's first node.
  struct Check {
    FourWords masks, expected;
  };
  /// Two arguments that name the same node outside the run.
  struct Tie {
    std::uint32_t word, leader;
  };

  bool continues(Role run, SignatureId next) const {
    return role(next) == run || role(next) == Role::passenger;
  }
  template <class NextFour>
  bool passes(std::uint32_t first_check, std::uint32_t end, NextFour next_four) const;
  bool matches(const NodeList& nodes, const Pattern& pattern, NodeId first, NodeId end) const;
  PatternId find_pattern(const Tape& tape, NodeId first, NodeId end);
  void add_checks(const NodeList& nodes, Pattern& pattern);
  void drop_rare_runs();

  IdVector<SignatureId, SignatureFacts> signatures_;
  IdVector<PatternId, Pattern> patterns_;
  FlatMap<std::uint64_t, PatternId> patterns_by_hash_;
  std::vector<Check> checks_;
  std::vector<Tie> ties_;
  FlatArray<Run> runs_;
  std::vector<PatternId> of_round_;
};

}  // namespace copse::detail
