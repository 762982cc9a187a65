#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "scheduler/batching/select.h"

namespace copse::detail {

/// The order in which a list scheduler took the nodes.
struct Turns {
  /// By position: a node's turn, counting from 1, or 0 if it runs as soon as it is ready.
  std::span<const std::uint32_t> of_node;
  std::uint32_t count;
};

/// Schedules a round by simulating it. In each turn, it takes the most urgent of the nodes that are
/// ready, together with all other ready nodes of the same signature. A result is valid until the
/// next call.
class ListScheduler {
 public:
  /// Every op that needs a kernel takes turns. The signature with the lowest mean depth is first.
  Turns by_mean_depth(const Tape& tape, const LiveNodes& live, const PassOptions& options);
  /// Only products take turns: the lowest rank first, then the longest path of products ahead.
  Turns by_critical_path(const Tape& tape, const Selection& selection);

 private:
  /// The urgency of a node that needs no turn.
  static constexpr double kAtOnce = std::numeric_limits<double>::infinity();

  /// The ready nodes of one signature, as a list through `next_ready_`.
  struct ReadySet {
    std::uint32_t first = kNone;
    double urgency = 0;
  };
  struct Depths {
    double total = 0, nodes = 0;
  };

  Turns simulate(const Tape& tape, const LiveNodes& live);
  void list_users(const LiveNodes& live);
  void make_ready(const LiveNodes& live, std::uint32_t node);

  // By position.
  std::vector<double> urgency_;
  std::vector<std::uint32_t> distance_, waiting_, next_ready_, turn_, first_user_;

  IdVector<SignatureId, ReadySet> ready_;
  IdVector<SignatureId, Depths> depths_;
  std::vector<std::uint32_t> users_, finished_;
  std::vector<std::pair<double, SignatureId>> heap_;
};

}  // namespace copse::detail
