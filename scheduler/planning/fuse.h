#pragma once

#include <span>
#include <vector>

#include "runtime/ir/plan.h"
#include "scheduler/planning/prune.h"

namespace copse::detail {

/// Groups instructions into steps.
///
/// A read can stay inside a step if it is row-aligned, within a phase, and neither end is heavy.
/// Every other read must cross from one stage to a later one. Instructions start at the latest
/// stage that this allows, and those that fusable reads connect within a stage are a group; so
/// groups cannot form a cycle. Then each group that can moves up to join the group that it reads
/// from.
class Fuser {
 public:
  Fuser(const Code& code, const Selection& selection) : code_(code), selection_(selection) {}

  /// Fills in the plan's steps and the values of its placements. Without `fusion`, each instruction
  /// is a step.
  void run(bool fusion, Plan& plan);

 private:
  /// Instructions go by their position in the selection. A group goes by that of its root.
  struct Member {
    std::uint32_t parent;
    std::uint32_t height;  ///< Stages before the end. It counts at a group's root.
  };
  struct Entry {
    /// Equal within a group, and in topological order between groups.
    std::pair<std::uint32_t, std::uint64_t> key;
    std::uint32_t position;
  };

  template <class Visit>
  void for_reads(std::uint32_t position, const Visit& visit) const;
  template <class Visit>
  void for_groups(const Visit& visit);

  void group_by_stage();
  void hoist(std::span<const Entry> group);
  void join_product(std::uint32_t position);
  bool same_input(ValueId a, ValueId b) const;
  void append_step(std::span<const Entry> group, Plan& plan) const;

  std::uint32_t root(std::uint32_t position);
  std::uint32_t height(std::uint32_t position) { return members_[root(position)].height; }
  void merge_into(std::uint32_t target, std::uint32_t position);

  const Code& code_;
  const Selection& selection_;
  std::vector<Member> members_;
  std::vector<Entry> order_;
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, std::uint32_t> products_by_input_;
};

}  // namespace copse::detail
