#include "scheduler/planning/plan_memory.h"

#include <algorithm>
#include <utility>

#include "runtime/support/buffer.h"
#include "scheduler/planning/arena.h"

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

  std::vector<Lifetime> lifetimes;
  std::vector<ReadingStep> reading_steps;
  Arena temporaries, scratch, strips;
  /// The values that the present step, or for strips its present segment, is the last to read.
  std::vector<ValueId> dying_temporaries, dying_strips;
};

namespace {

class MemoryPlanner {
 public:
  MemoryPlanner(const Code& code, const LiveValues& live, Plan& plan, Hazards& hazards,
                MemoryArrays& scratch)
      : code_(code), live_(live), plan_(plan), hazards_(hazards), scratch_(scratch) {}

  void run(ValueId keep_before) {
    find_lifetimes();
    plan_.kept_floats = 0;
    scratch_.temporaries.clear();
    hazards_.clear();
    for (const StepId id : plan_.steps.ids()) place_step(id, keep_before);
    plan_.temporary_floats = scratch_.temporaries.size();
  }

 private:
  using Lifetime = MemoryArrays::Lifetime;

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
    scratch_.scratch.clear();
    scratch_.strips.clear();
    scratch_.dying_temporaries.clear();
    scratch_.dying_strips.clear();
    std::uint32_t segment = 0, cell_scratch = 0;
    const std::uint32_t end = step.first_placement + step.placement_count;
    for (std::uint32_t index = step.first_placement; index < end; ++index) {
      Placement& placement = plan_.placements[index];
      const Lifetime& lifetime = lifetime_of(placement.value);
      if (std::exchange(segment, lifetime.segment) != lifetime.segment) {
        release(scratch_.dying_strips);
      }
      place(placement, lifetime, keep_before);
      if (const CellProgram* cell = code_[placement.value].attributes.cell) {
        cell_scratch = std::max(cell_scratch, cell->scratch_width);
      }
      for_reads(placement.value, [&](std::uint32_t /*position*/, const Lifetime& source) {
        if (source.step != id) hazards_.push_back({source.step, id});
        if (source.last_reader == index) retire(plan_.placements[source.placement]);
      });
    }
    release(scratch_.dying_temporaries);
    step.scratch_width = scratch_.scratch.size() + cell_scratch;
    step.strip_width = scratch_.strips.size();
  }

  void place(Placement& placement, const Lifetime& lifetime, ValueId keep_before) {
    auto& [value, storage, offset] = placement;
    if (has_trait(code_[value].op, kAccumulates)) {
      storage = Storage::none;
    } else if (!lifetime.is_root && lifetime.first_reading_step == kNone &&
               !awaits_backward_pass(value, lifetime, keep_before)) {
      storage = lifetime.leaves_segment ? Storage::strip : Storage::scratch;
      Arena& arena = lifetime.leaves_segment ? scratch_.strips : scratch_.scratch;
      offset = arena.take(row_size_of(value), lifetime.step, hazards_);
    } else if (lifetime.is_root || value < keep_before) {
      storage = Storage::kept;
      offset = std::exchange(plan_.kept_floats, plan_.kept_floats + size_of(value));
    } else {
      storage = Storage::temporary;
      offset = scratch_.temporaries.take(size_of(value), lifetime.step, hazards_);
    }
  }

  /// If all of the code may be kept, it has no backward pass yet. One that comes later would have
  /// to run a product again to get back what goes into or comes out of it.
  bool awaits_backward_pass(ValueId value, const Lifetime& lifetime, ValueId keep_before) const {
    return lifetime.leaves_segment && keep_before == code_.end_id() && code_[value].needs_gradient;
  }

  // A step runs all its instructions on a few rows at a time, so its first one still reads after
  // its last has begun to write. Temporaries are therefore freed only when the step ends, and
  // strips when the segment does.
  void retire(const Placement& dead) {
    if (dead.storage == Storage::scratch) {
      scratch_.scratch.release(dead.offset, row_size_of(dead.value));
    } else if (dead.storage == Storage::strip) {
      scratch_.dying_strips.push_back(dead.value);
    } else if (dead.storage == Storage::temporary) {
      scratch_.dying_temporaries.push_back(dead.value);
    }
  }

  void release(std::vector<ValueId>& dying) {
    for (const ValueId value : dying) {
      const Lifetime& lifetime = lifetime_of(value);
      const Placement& dead = plan_.placements[lifetime.placement];
      if (dead.storage == Storage::strip) {
        scratch_.strips.release(dead.offset, row_size_of(value));
        continue;
      }
      const auto& readers = scratch_.reading_steps;
      for (auto r = lifetime.first_reading_step; r != kNone; r = readers[r].next) {
        scratch_.temporaries.add_reader(readers[r].step);
      }
      scratch_.temporaries.release(dead.offset, size_of(value));
    }
    dying.clear();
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
  std::size_t row_size_of(ValueId id) const { return round_up(code_[id].width, kFloatsPerLine); }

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
