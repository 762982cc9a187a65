#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/batching/buckets.h"
#include "scheduler/batching/list_scheduler.h"
#include "scheduler/batching/product_graph.h"
#include "scheduler/batching/windows.h"

namespace copse::detail {

/// Sorts nodes into buckets, in one sweep backward over the tape and one forward.
///
/// A policy gives each node a time that is later than its operands', and nodes of one signature and
/// time merge. With fusion, cheap ops are also kept apart by their lead: the bucket of their latest
/// operand. A cell's four sigmoids then form four lanes, each in the row order of the product that
/// they follow, so the cell can fuse without anyone having marked it.
class Bucketer {
 public:
  Bucketer(const Tape& tape, const ExecutorOptions& options)
      : options_(options), round_(tape), buckets_(tape, options), windows_(tape, buckets_) {}

  /// Places what `outputs` need and has no slot yet. Returns the new buckets in topological order.
  std::span<const BucketId> run(std::span<const NodeId> outputs);
  /// Takes back the last `run`, even one that threw.
  void undo() { buckets_.undo(round_); }
  void clear();

  const Round& round() const { return round_; }
  const Buckets& buckets() const { return buckets_; }
  /// Whether the last `run` had to respect the window of a loop.
  bool windowed() const { return windowed_; }

 private:
  /// A time is a rank, a count of products within the rank, and a count of cheap ops since.
  static constexpr Time kProductTick = Time{1} << 29U;
  static constexpr Time kRankTick = Time{1} << 58U;
  static constexpr std::uint32_t kMostLanes = 8;

  struct Lanes {
    BucketId last = 0;
    std::uint32_t count = 0;
  };

  void place_by_policy();
  void begin_placing();
  void place_one_by_one();
  void place(std::span<const std::uint32_t> launches);
  BucketId find_bucket(NodeId node, std::uint32_t launch, BucketId guess, BucketId lead = kNone);
  BucketId choose_bucket(NodeId node, BucketId lead, std::uint32_t launch);
  void put_in_order();

  const ExecutorOptions& options_;
  Round round_;
  Buckets buckets_;
  Windows windows_;
  bool windowed_ = false;
  ProductKeys keys_;
  ReadySets ready_sets_;
  bool at_bound_ = false;  // Known without the bounds having been found.
  std::size_t product_buckets_ = 0;

  /// By signature, lead and launch, which are all that decides a node's bucket.
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, BucketId> choices_;
  FlatMap<std::pair<Time, std::uint64_t>, Lanes> lanes_;

  std::vector<BucketId> order_;
  std::vector<std::uint32_t> buckets_so_far_, rows_of_signature_;
};

}  // namespace copse::detail
