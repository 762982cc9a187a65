#include "scheduler/planning/fuse.h"

#include <algorithm>

#include "runtime/ir/cost.h"

namespace copse::detail {

/// Calls `visit(position, fusable)` for each selected value that an instruction reads.
template <class Visit>
void Fuser::for_reads(std::uint32_t position, const Visit& visit) const {
  const ValueId id = selection_[position];
  const bool cheap = !is_heavy(code_[id].op);
  for (const Read& read : code_.reads(id)) {
    const std::uint32_t source = selection_.position(read.value);
    if (source == kNone) continue;
    const Instruction& from = code_[read.value];
    visit(source, cheap && read.aligned && !is_heavy(from.op) && from.phase == code_[id].phase);
  }
}

/// Calls `visit` with the members of each group, all in topological order.
template <class Visit>
void Fuser::for_groups(const Visit& visit) {
  order_.clear();
  for (std::uint32_t i = 0; i < selection_.size(); ++i) {
    order_.push_back({{code_[selection_[i]].phase, pack_words(~height(i), root(i))}, i});
  }
  std::ranges::sort(order_, {}, [](const Entry& e) { return std::pair(e.key, e.position); });
  for (auto first = order_.begin(); first != order_.end();) {
    const auto last =
        std::find_if(first, order_.end(), [&](const Entry& e) { return e.key != first->key; });
    visit(std::span<const Entry>(std::exchange(first, last), last));
  }
}

void Fuser::run(bool fusion, Plan& plan) {
  plan.steps.clear();
  plan.placements.clear();
  if (!fusion) {
    for (std::uint32_t i = 0; i < selection_.size(); ++i) {
      const Entry alone{{}, i};
      append_step({&alone, 1}, plan);
    }
    return;
  }
  group_by_stage();
  recycle(products_by_input_);
  for_groups([&](std::span<const Entry> group) { hoist(group); });
  for_groups([&](std::span<const Entry> group) { append_step(group, plan); });
}

void Fuser::group_by_stage() {
  members_.clear();
  for (std::uint32_t i = 0; i < selection_.size(); ++i) members_.push_back({i, 0});
  for (std::uint32_t i = selection_.size(); i-- > 0;) {
    for_reads(i, [&](std::uint32_t source, bool fusable) {
      members_[source].height =
          std::max(members_[source].height, members_[i].height + (fusable ? 0 : 1));
    });
  }
  for (std::uint32_t i = 0; i < selection_.size(); ++i) {
    for_reads(i, [&](std::uint32_t source, bool fusable) {
      if (fusable && members_[source].height == members_[i].height) merge_into(source, i);
    });
  }
}

void Fuser::hoist(std::span<const Entry> group) {
  const std::uint32_t leader = group.front().position;
  if (code_[selection_[leader]].op == Op::linear) return join_product(leader);

  const std::uint32_t own = root(leader);
  std::uint32_t highest = kNone;
  for (const Entry& member : group) {
    for_reads(member.position, [&](std::uint32_t source, bool fusable) {
      if (root(source) != own) highest = std::min(highest, height(source) - (fusable ? 0 : 1));
    });
  }
  for (const Entry& member : group) {
    for_reads(member.position, [&](std::uint32_t source, bool fusable) {
      if (fusable && height(source) == highest) merge_into(source, leader);
    });
  }
}

// A product that was visited earlier is at least as high, and its input is ready there.
void Fuser::join_product(std::uint32_t position) {
  const ValueId id = selection_[position];
  const Ref start = code_.ref(code_.operands(id).front(), 0);
  const auto [entry, is_new] = products_by_input_.try_emplace(
      {pack_words(start.row, start.value), pack_words(start.column, code_[id].rows)}, position);
  const ValueId earlier = selection_[entry->second];
  if (!is_new && code_[earlier].phase == code_[id].phase && same_input(earlier, id)) {
    merge_into(entry->second, position);
  }
}

bool Fuser::same_input(ValueId a, ValueId b) const {
  const auto parts = [&](ValueId id) {
    return code_.operands(id).first(code_[id].operand_count - (code_[id].has_bias ? 1 : 0));
  };
  return std::ranges::equal(parts(a), parts(b), [&](const Operand& x, const Operand& y) {
    return code_.same_rows(x, y, code_[a].rows);
  });
}

void Fuser::append_step(std::span<const Entry> group, Plan& plan) const {
  Step step{.first_placement = narrow(plan.placements.size()),
            .placement_count = narrow(group.size()),
            .rows = code_[selection_[group.front().position]].rows};
  for (const Entry& member : group) {
    const ValueId id = selection_[member.position];
    plan.placements.push_back({id});
    step.flops += flops(code_[id]);
    step.work += work(code_, id);
  }
  plan.steps.push_back(step);
}

std::uint32_t Fuser::root(std::uint32_t position) {
  while (members_[position].parent != position) {
    position = members_[position].parent = members_[members_[position].parent].parent;
  }
  return position;
}

void Fuser::merge_into(std::uint32_t target, std::uint32_t position) {
  const std::uint32_t new_root = root(target);
  members_[root(position)].parent = new_root;
}

}  // namespace copse::detail
