#include "scheduler/planning/plan_memory.h"

#include <algorithm>
#include <utility>

#include "runtime/support/buffer.h"

namespace copse::detail {

/// Values go by their position among the live values.
struct MemoryArrays {
  struct Lifetime {
    StepId step{0};
    std::uint32_t placement = 0;
    std::uint32_t last_reader = 0;  ///< The placement of the last instruction that reads it.
    /// The steps that read it from memory, as a list in `reading_steps`.
    std::uint32_t first_reading_step = kNone;
    /// Products cut a step into *segments*, of which each product is one. They count over the plan.
    std::uint32_t segment = 0;
    bool leaves_segment = false;
    bool is_root = false;
  };
  struct ReadingStep {
    StepId step;
    std::uint32_t next;
  };
  struct FreeBlock {
    std::size_t size, offset;
    std::uint32_t owner;         ///< The value that was there last.
    std::uint32_t next = kNone;  ///< For a temporary: the one of its size that was freed before it.
  };
  /// The free temporaries of one size. A deep graph has many, but they come in few sizes.
  struct FreeList {
    std::size_t size;
    std::uint32_t first;
  };

  std::vector<Lifetime> lifetimes;
  std::vector<ReadingStep> reading_steps;
  std::vector<FreeBlock> free_temporaries;
  std::vector<FreeList> free_lists;  ///< The smallest first. None is empty.
  std::vector<FreeBlock> free_scratch, free_strips;
  std::vector<FreeBlock> dying_strips;  ///< Those that the present segment is the last to read.
  std::vector<FreeBlock> dying;  ///< The temporaries that the present step is the last to read.
};

namespace {

class MemoryPlanner {
 public:
  MemoryPlanner(const Code& code, const LiveValues& live, Plan& plan, Hazards& hazards,
                MemoryArrays& scratch)
      : code_(code), live_(live), plan_(plan), hazards_(hazards), scratch_(scratch) {}

  void run(ValueId keep_before) {
    find_lifetimes();
    plan_.kept_floats = plan_.temporary_floats = 0;
    scratch_.free_temporaries.clear();
    scratch_.free_lists.clear();
    hazards_.clear();
    for (const StepId id : plan_.steps.ids()) place_step(id, keep_before);
  }

 private:
  using Lifetime = MemoryArrays::Lifetime;
  using FreeBlock = MemoryArrays::FreeBlock;
  using FreeList = MemoryArrays::FreeList;

  Lifetime& lifetime_of(ValueId id) { return scratch_.lifetimes[live_.positions[id]]; }

  /// Calls `visit(position, lifetime)` for each live value that an instruction reads.
  template <class Visit>
  void for_reads(ValueId id, const Visit& visit) {
    for (const Read& read : code_.reads(id)) {
      const std::uint32_t position = live_.positions[read.value];
      if (position != kNone) visit(position, scratch_.lifetimes[position]);
    }
  }

  void find_lifetimes() {
    auto& reading_steps = scratch_.reading_steps;
    scratch_.lifetimes.assign(live_.size(), {});
    reading_steps.clear();
    std::uint32_t index = 0, products = 0;
    for (const StepId step : plan_.steps.ids()) {
      for (const Placement& placement : plan_.placements_of(plan_.steps[step])) {
        const std::uint32_t is_product = is_linear(code_[placement.value].op) ? 1 : 0;
        const std::uint32_t segment = 2 * products + is_product;
        products += is_product;
        lifetime_of(placement.value) = {step, index, index, kNone, segment, is_product != 0};
        for_reads(placement.value, [&](std::uint32_t position, Lifetime& source) {
          source.last_reader = index;
          source.leaves_segment |= source.segment != segment;
          if (source.step == step && fits_scratch(live_.values[position])) return;
          const std::uint32_t added = narrow(reading_steps.size());
          reading_steps.push_back({step, std::exchange(source.first_reading_step, added)});
        });
        ++index;
      }
    }
    for (const ValueId root : live_.roots) lifetime_of(root).is_root = true;
  }

  void place_step(StepId id, ValueId keep_before) {
    Step& step = plan_.steps[id];
    scratch_.free_scratch.clear();
    scratch_.free_strips.clear();
    scratch_.dying_strips.clear();
    scratch_.dying.clear();
    std::uint32_t segment = 0;
    const std::uint32_t end = step.first_placement + step.placement_count;
    for (std::uint32_t index = step.first_placement; index < end; ++index) {
      auto& [value, storage, offset] = plan_.placements[index];
      const Lifetime& lifetime = lifetime_of(value);
      if (std::exchange(segment, lifetime.segment) != lifetime.segment) {
        for (const FreeBlock& block : scratch_.dying_strips) scratch_.free_strips.push_back(block);
        scratch_.dying_strips.clear();
      }
      if (has_trait(code_[value].op, kAccumulates)) {
        storage = Storage::none;
      } else if (!lifetime.is_root && lifetime.first_reading_step == kNone) {
        storage = lifetime.leaves_segment ? Storage::strip : Storage::scratch;
        offset =
            lifetime.leaves_segment
                ? take_within_step(code_[value].width, scratch_.free_strips, step.strip_width)
                : take_within_step(code_[value].width, scratch_.free_scratch, step.scratch_width);
      } else if (lifetime.is_root || value < keep_before) {
        storage = Storage::kept;
        offset = std::exchange(plan_.kept_floats, plan_.kept_floats + size_of(value));
      } else {
        storage = Storage::temporary;
        offset = take_temporary(size_of(value), id);
      }

      for_reads(value, [&](std::uint32_t position, const Lifetime& source) {
        if (source.step != id) hazards_.push_back({source.step, id});
        if (source.last_reader != index) return;
        const Placement& dead = plan_.placements[source.placement];
        if (is_within_step(dead.storage)) {
          (dead.storage == Storage::strip ? scratch_.dying_strips : scratch_.free_scratch)
              .push_back({code_[dead.value].width, dead.offset, position});
        } else if (dead.storage == Storage::temporary) {
          scratch_.dying.push_back({size_of(dead.value), dead.offset, position});
        }
      });
    }
    // Temporaries are freed only now. A step runs all its instructions on a few rows at a time, so
    // its first instruction still reads after its last has begun to write.
    for (const FreeBlock& block : scratch_.dying) release(block);
  }

  /// `total` is the width that the step has taken of this kind of memory.
  static std::size_t take_within_step(std::size_t width, std::vector<FreeBlock>& free,
                                      std::size_t& total) {
    const auto block = std::ranges::find(free, width, &FreeBlock::size);
    if (block == free.end()) return std::exchange(total, total + round_up(width, kFloatsPerLine));
    const std::size_t offset = block->offset;
    *block = free.back();
    free.pop_back();
    return offset;
  }

  // Takes the smallest free block that fits. Blocks are split but never joined, so each has just
  // one last owner, whose readers the step must wait for.
  std::size_t take_temporary(std::size_t size, StepId step) {
    std::vector<FreeList>& lists = scratch_.free_lists;
    const auto list = std::ranges::lower_bound(lists, size, {}, &FreeList::size);
    if (list == lists.end()) {
      return std::exchange(plan_.temporary_floats, plan_.temporary_floats + size);
    }
    const FreeBlock block = scratch_.free_temporaries[list->first];
    list->first = block.next;
    if (block.next == kNone) lists.erase(list);
    release({block.size - size, block.offset + size, block.owner});
    const auto& readers = scratch_.reading_steps;
    for (auto r = scratch_.lifetimes[block.owner].first_reading_step; r != kNone;
         r = readers[r].next) {
      hazards_.push_back({readers[r].step, step});
    }
    return block.offset;
  }

  void release(FreeBlock block) {
    if (block.size == 0) return;
    std::vector<FreeList>& lists = scratch_.free_lists;
    auto list = std::ranges::lower_bound(lists, block.size, {}, &FreeList::size);
    if (list == lists.end() || list->size != block.size) {
      list = lists.insert(list, {block.size, kNone});
    }
    block.next = std::exchange(list->first, narrow(scratch_.free_temporaries.size()));
    scratch_.free_temporaries.push_back(block);
  }

  /// Scratch gives every row the room of the widest, which a few large ones would make wasteful.
  bool fits_scratch(ValueId id) const {
    constexpr std::size_t kMostWaste = 8, kNegligible = 1 << 20;
    const Instruction& value = code_[id];
    return !value.is_ragged() ||
           std::size_t{value.rows} * value.width <= kMostWaste * code_.floats(id) + kNegligible;
  }

  /// In floats. Each value starts on a cache line, so that threads never share one.
  std::size_t size_of(ValueId id) const { return round_up(code_.floats(id), kFloatsPerLine); }

  const Code& code_;
  const LiveValues& live_;
  Plan& plan_;
  Hazards& hazards_;
  MemoryArrays& scratch_;
};

}  // namespace

void plan_memory(const Code& code, const LiveValues& live, ValueId keep_before, Plan& plan,
                 Hazards& hazards, MemoryScratch& scratch) {
  MemoryPlanner(code, live, plan, hazards, scratch.get()).run(keep_before);
}

}  // namespace copse::detail
