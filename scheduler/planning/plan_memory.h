#pragma once

#include <span>
#include <utility>
#include <vector>

#include "runtime/ir/plan.h"
#include "scheduler/planning/prune.h"

namespace copse::detail {

/// Gives each value of a plan its memory, and the plan its edges: from each value to its readers,
/// from the readers of a temporary to the step that takes over its memory, and between phases.
class MemoryPlanner {
 public:
  MemoryPlanner(const Code& code, const Selection& selection)
      : code_(code), selection_(selection) {}

  /// Keeps `roots`, and every value below `keep_below` that leaves its step.
  void run(std::span<const ValueId> roots, ValueId keep_below, Plan& plan);

 private:
  struct Lifetime {
    StepId step = 0;
    std::uint32_t placement = 0;
    std::uint32_t last_reader = 0;             ///< A placement.
    std::uint32_t first_reading_step = kNone;  ///< A list in `reading_steps_`.
    bool is_root = false;
  };
  struct ReadingStep {
    StepId step;
    std::uint32_t next;
  };
  struct FreeBlock {
    std::size_t size, offset;
    std::uint32_t owner;         ///< The position of the value that was there last.
    std::uint32_t next = kNone;  ///< For a temporary: the one of its size that was freed before.
  };
  /// The free temporaries of one size. A deep graph has many, but they come in few sizes.
  struct FreeList {
    std::size_t size;
    std::uint32_t first;
  };

  template <class Visit>
  void for_reads(ValueId id, const Visit& visit);

  void find_lifetimes(const Plan& plan);
  void order_phases(StepId id, const Plan& plan);
  void place_step(StepId id, ValueId keep_below, Plan& plan);
  std::size_t take_scratch(std::size_t width, Step& step);
  std::size_t take_temporary(std::size_t size, StepId step, Plan& plan);
  void release(FreeBlock block);
  std::size_t size_of(ValueId id) const;
  void add_edge(StepId from, StepId to);
  void list_successors(Plan& plan);

  const Code& code_;
  const Selection& selection_;
  std::vector<Lifetime> lifetimes_;  // By position in the selection.
  std::vector<ReadingStep> reading_steps_;
  std::vector<FreeBlock> free_temporaries_;
  std::vector<FreeList> free_lists_;  // Smallest first. None is empty.
  std::vector<FreeBlock> free_scratch_, dying_;
  std::vector<std::pair<StepId, StepId>> edges_;  // In the order of their second step.
  std::vector<StepId> last_successor_;
  StepId first_of_phase_ = 0;
  std::vector<std::uint64_t> path_before_;
};

}  // namespace copse::detail
