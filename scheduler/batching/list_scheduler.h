#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "scheduler/batching/buckets.h"
#include "scheduler/batching/product_graph.h"

namespace copse::detail {

/// Schedules a round by playing it through: again and again, the most urgent ready node is launched
/// together with all ready nodes of its signature.
class ReadySets {
 public:
  /// Each node's launch, counting from 1, or 0 for a node that runs as soon as it is ready.
  struct Launches {
    std::span<const std::uint32_t> of_node;
    std::uint32_t count;
  };

  /// Launches every op that needs a kernel, those with the lowest mean depth first.
  Launches by_mean_depth(const Round& round, const Buckets& buckets);
  /// Launches only products: the lowest rank first, then the longest path of products ahead.
  Launches by_critical_path(const Round& round, const ProductKeys& keys);

 private:
  static constexpr double kAtOnce = std::numeric_limits<double>::infinity();

  struct ReadySet {
    std::uint32_t first = kNone;
    double urgency = 0;
  };
  struct Depths {
    double total = 0, nodes = 0;
  };

  Launches play(const Round& round);
  void list_users(const Round& round);
  void make_ready(const Round& round, std::uint32_t node);

  // Per node.
  std::vector<double> urgency_;
  std::vector<std::uint32_t> distance_, waiting_, next_ready_, launch_, first_user_;
  // Per signature.
  std::vector<ReadySet> ready_;
  std::vector<Depths> depths_;

  std::vector<std::uint32_t> users_, finished_;
  std::vector<std::pair<double, SignatureId>> heap_;
};

}  // namespace copse::detail
