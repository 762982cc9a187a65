#include "scheduler/planning/plan_memory.h"

#include <algorithm>

#include "runtime/support/buffer.h"

namespace copse::detail {

/// Calls `visit(position, lifetime)` for each selected value that an instruction reads.
template <class Visit>
void MemoryPlanner::for_reads(ValueId id, const Visit& visit) {
  for (const Read& read : code_.reads(id)) {
    const std::uint32_t position = selection_.position(read.value);
    if (position != kNone) visit(position, lifetimes_[position]);
  }
}

void MemoryPlanner::run(std::span<const ValueId> roots, ValueId keep_below, Plan& plan) {
  find_lifetimes(plan);
  for (const ValueId root : roots) {
    const std::uint32_t position = selection_.position(root);
    if (position != kNone) lifetimes_[position].is_root = true;
  }
  plan.kept_floats = plan.temporary_floats = 0;
  free_temporaries_.clear();
  free_lists_.clear();
  edges_.clear();
  first_of_phase_ = 0;
  last_successor_.assign(plan.steps.size(), kNone);
  for (StepId step = 0; step < plan.steps.size(); ++step) {
    order_phases(step, plan);
    place_step(step, keep_below, plan);
  }
  list_successors(plan);
}

void MemoryPlanner::find_lifetimes(const Plan& plan) {
  lifetimes_.assign(selection_.size(), {});
  reading_steps_.clear();
  std::uint32_t index = 0;
  for (StepId step = 0; step < plan.steps.size(); ++step) {
    for (const Placement& placement : plan.placements_of(plan.steps[step])) {
      lifetimes_[selection_.position(placement.value)] = {step, index, index};
      for_reads(placement.value, [&](std::uint32_t /*position*/, Lifetime& source) {
        source.last_reader = index;
        if (source.step == step) return;
        const std::uint32_t added = narrow(reading_steps_.size());
        reading_steps_.push_back({step, std::exchange(source.first_reading_step, added)});
      });
      ++index;
    }
  }
}

// A phase's last step waits for its others, and the next phase for that one. It takes few edges.
void MemoryPlanner::order_phases(StepId id, const Plan& plan) {
  const auto phase = [&](StepId step) { return code_[plan.leader(plan.steps[step])].phase; };
  if (first_of_phase_ > 0) add_edge(first_of_phase_ - 1, id);
  if (id + 1 == plan.steps.size() || phase(id + 1) == phase(id)) return;
  while (first_of_phase_ <= id) add_edge(first_of_phase_++, id);
}

void MemoryPlanner::place_step(StepId id, ValueId keep_below, Plan& plan) {
  Step& step = plan.steps[id];
  free_scratch_.clear();
  dying_.clear();
  for (auto index = step.first_placement; index < step.first_placement + step.placement_count;
       ++index) {
    auto& [value, storage, offset] = plan.placements[index];
    const Lifetime& lifetime = lifetimes_[selection_.position(value)];
    if (is_accumulation(code_[value].op)) {
      storage = Storage::none;
    } else if (!lifetime.is_root && lifetime.first_reading_step == kNone) {
      storage = Storage::scratch;
      offset = take_scratch(code_[value].width, step);
    } else if (lifetime.is_root || value < keep_below) {
      storage = Storage::kept;
      offset = std::exchange(plan.kept_floats, plan.kept_floats + size_of(value));
    } else {
      storage = Storage::temporary;
      offset = take_temporary(size_of(value), id, plan);
    }

    for_reads(value, [&](std::uint32_t position, const Lifetime& source) {
      add_edge(source.step, id);
      if (source.last_reader != index) return;
      const Placement& dead = plan.placements[source.placement];
      if (dead.storage == Storage::scratch) {
        free_scratch_.push_back({code_[dead.value].width, dead.offset, position});
      } else if (dead.storage == Storage::temporary) {
        dying_.push_back({size_of(dead.value), dead.offset, position});
      }
    });
  }
  // Not sooner, since a step goes through its instructions once per tile.
  for (const FreeBlock& block : dying_) release(block);
}

std::size_t MemoryPlanner::take_scratch(std::size_t width, Step& step) {
  const auto block = std::ranges::find(free_scratch_, width, &FreeBlock::size);
  if (block == free_scratch_.end()) {
    return std::exchange(step.scratch_width, step.scratch_width + round_up(width, kFloatsPerLine));
  }
  const std::size_t offset = block->offset;
  *block = free_scratch_.back();
  free_scratch_.pop_back();
  return offset;
}

// The best fit. Blocks are split and never joined, so each has one last owner to wait for.
std::size_t MemoryPlanner::take_temporary(std::size_t size, StepId step, Plan& plan) {
  const auto list = std::ranges::lower_bound(free_lists_, size, {}, &FreeList::size);
  if (list == free_lists_.end()) {
    return std::exchange(plan.temporary_floats, plan.temporary_floats + size);
  }
  const FreeBlock block = free_temporaries_[list->first];
  list->first = block.next;
  if (block.next == kNone) free_lists_.erase(list);
  release({block.size - size, block.offset + size, block.owner});
  for (auto r = lifetimes_[block.owner].first_reading_step; r != kNone;
       r = reading_steps_[r].next) {
    add_edge(reading_steps_[r].step, step);
  }
  return block.offset;
}

void MemoryPlanner::release(FreeBlock block) {
  if (block.size == 0) return;
  auto list = std::ranges::lower_bound(free_lists_, block.size, {}, &FreeList::size);
  if (list == free_lists_.end() || list->size != block.size) {
    list = free_lists_.insert(list, {block.size, kNone});
  }
  block.next = std::exchange(list->first, narrow(free_temporaries_.size()));
  free_temporaries_.push_back(block);
}

std::size_t MemoryPlanner::size_of(ValueId id) const {
  return round_up(std::size_t{code_[id].rows} * code_[id].width, kFloatsPerLine);
}

void MemoryPlanner::add_edge(StepId from, StepId to) {
  if (from != to && std::exchange(last_successor_[from], to) != to) edges_.emplace_back(from, to);
}

void MemoryPlanner::list_successors(Plan& plan) {
  const auto shortest_time = [&](const Step& step) {
    const bool splits_by_rows_only = step.flops == 0 || code_[plan.leader(step)].op == Op::matmul;
    return std::max(std::min(step.work, kLeastTileWork),
                    splits_by_rows_only ? step.work / step.rows : 0);
  };
  path_before_.assign(plan.steps.size(), 0);
  for (const auto& [from, to] : edges_) {
    ++plan.steps[from].successor_count;
    ++plan.steps[to].predecessor_count;
    path_before_[to] =
        std::max(path_before_[to], path_before_[from] + shortest_time(plan.steps[from]));
  }
  plan.work = plan.critical_path = 0;
  std::uint32_t listed = 0;
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    Step& step = plan.steps[id];
    step.first_successor = std::exchange(listed, listed + std::exchange(step.successor_count, 0));
    plan.work += step.work;
    plan.critical_path = std::max(plan.critical_path, path_before_[id] + shortest_time(step));
  }
  plan.successors.resize(edges_.size());
  for (const auto& [from, to] : edges_) {
    Step& step = plan.steps[from];
    plan.successors[step.first_successor + step.successor_count++] = to;
  }
}

}  // namespace copse::detail
