#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "scheduler/pipeline.h"

namespace copse::detail {

/// Spares a small graph the passes, if its first round asks just what an earlier graph's did: the
/// same nodes and outputs, with other inputs, stored values or weights. That is the usual case for
/// a search, which makes a graph for every call. It changes no bit of any result.
class PlanCache {
 public:
  /// Call it when the graph's rounds have been reset.
  void begin_graph();
  /// `plan_round`, or the same from memory. Then it returns true, and `round.selection` and
  /// `round.schedule` are left out of date.
  bool plan(const Tape& tape, const Goal& goal, const PassOptions& options, MergedGraph& graph,
            Round& round, PassScratch& scratch);
  /// Call it when the cells' programs, which its plans point to, have been freed.
  void clear();

 private:
  struct Entry {
    std::vector<std::uint32_t> question;
    MergedGraph graph;
    Plan plan;
    std::size_t bytes = 0;
    bool has_just_missed = false;
  };
  static constexpr std::size_t kMostNodes = 4096, kMostBytes = std::size_t{4} << 20U;

  void remember(std::uint64_t glance, const MergedGraph& graph, const Plan& plan);

  /// By a hash of part of the question. Most graphs never recur, and cost no more than that.
  FlatMap<std::uint64_t, std::unique_ptr<Entry>> entries_;
  std::array<std::uint64_t, 64> recent_glances_{};  // Of graphs that had no entry.
  std::size_t bytes_ = 0;
  FlatArray<std::uint32_t> question_;  // All that the passes read, as words.

  bool is_first_round_ = true;
  std::vector<NodeId> unselected_;  // The outputs of a first round that came from memory.
};

}  // namespace copse::detail
