#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/batching/product_keys.h"
#include "scheduler/batching/ready_sets.h"
#include "scheduler/batching/work_graph.h"

namespace copse::detail {

/// Nodes of one signature, none of which depends on another.
struct Bucket {
  SignatureId signature;
  std::span<const WorkId> nodes;  ///< In the order of recording.
  bool beyond_bound;              ///< See `Origin`.
  bool only_one;                  ///< Whether it holds the round's every node of its signature.
};

/// Sorts the nodes of a round into buckets.
///
/// A policy gives each node a time that is later than its operands', and nodes of one signature and
/// time merge. With fusion, cheap ops are also kept apart by their lead: the bucket and column of
/// their latest operand. A cell's four sigmoids then form four lanes, each in the row order of the
/// product that they follow, so the cell can fuse without anyone having marked it.
class Bucketer {
 public:
  explicit Bucketer(const ExecutorOptions& options) : options_(options) {}

  /// The buckets in topological order, valid until the next call.
  std::span<const Bucket> run(const Round& round);

 private:
  using Time = std::uint64_t;
  using GroupId = std::uint32_t;

  /// A time is a rank, a count of products within the rank, and a count of cheap ops since.
  static constexpr Time kProductTick = Time{1} << 29U;
  static constexpr Time kRankTick = Time{1} << 58U;
  static constexpr std::uint32_t kMostLanes = 8;

  /// A bucket while it fills. Group 0 stands for earlier rounds.
  struct Group {
    Time time;
    SignatureId signature;
    std::uint32_t size = 0;
  };
  struct Lanes {
    GroupId last = 0;
    std::uint32_t count = 0;
  };

  void group_by_policy(const Round& round);
  void group(const Round& round, std::span<const std::uint32_t> launches);
  GroupId open_group(const Round& round, SignatureId signature, Time lead, std::uint32_t launch);
  void group_singly(const Round& round);
  void list_buckets(const Round& round);

  const ExecutorOptions& options_;
  ProductKeys keys_;
  ReadySets ready_sets_;
  bool at_bound_ = false;  // Known without the bounds having been found.

  std::vector<Group> groups_;
  std::size_t product_groups_ = 0;
  std::vector<GroupId> group_of_;  // Per node.
  /// From signature, launch and lead to a group, which answers for all but a few nodes.
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, GroupId> transitions_;
  FlatMap<std::pair<Time, std::uint64_t>, Lanes> lanes_;

  std::vector<GroupId> order_;
  std::vector<std::uint32_t> next_slot_, buckets_so_far_, nodes_of_signature_;
  std::vector<WorkId> nodes_;
  std::vector<Bucket> buckets_;
};

}  // namespace copse::detail
