#include "scheduler/planning/fuse.h"

#include <algorithm>

#include "runtime/ir/cost.h"
#include "runtime/ir/views.h"
#include "runtime/support/flat_map.h"

namespace copse::detail {

/// Instructions go by their position among the live values.
struct FuseArrays {
  /// Groups are the sets of a union-find forest, and each goes by the position of its root.
  struct Member {
    std::uint32_t parent;
    std::uint32_t height;  ///< How many stages follow. Only that of a group's root counts.
  };
  struct Entry {
    /// Equal within a group, and in topological order between groups.
    std::pair<std::uint32_t, std::uint64_t> key;
    std::uint32_t position;
  };

  std::vector<Member> members;
  std::vector<Entry> order;
  /// The first product seen, by where its input starts and by its rows.
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, std::uint32_t> products_by_input;
};

namespace {

class Fuser {
 public:
  Fuser(const Code& code, const LiveValues& live, FuseArrays& scratch)
      : code_(code), live_(live), scratch_(scratch) {}

  void run(bool fusion, Plan& plan) {
    plan.steps.clear();
    plan.placements.clear();
    if (!fusion) {
      for (std::uint32_t i = 0; i < live_.size(); ++i) {
        const Entry alone{{}, i};
        append_step({&alone, 1}, plan);
      }
      return;
    }
    group_by_stage();
    recycle(scratch_.products_by_input);
    for_groups([&](std::span<const Entry> group) { hoist(group); });
    for_groups([&](std::span<const Entry> group) { append_step(group, plan); });
  }

 private:
  using Entry = FuseArrays::Entry;

  /// Calls `visit(position, fusable)` for each live value that an instruction reads.
  template <class Visit>
  void for_reads(std::uint32_t position, const Visit& visit) const {
    const ValueId id = live_.values[position];
    const bool cheap = !is_heavy(code_[id].op);
    for (const Read& read : code_.reads(id)) {
      const std::uint32_t source = live_.positions[read.value];
      if (source == kNone) continue;
      const Instruction& from = code_[read.value];
      visit(source, cheap && read.aligned && !is_heavy(from.op) && from.phase == code_[id].phase);
    }
  }

  /// Calls `visit` with the members of each group, all in topological order.
  template <class Visit>
  void for_groups(const Visit& visit) {
    std::vector<Entry>& order = scratch_.order;
    order.clear();
    for (std::uint32_t i = 0; i < live_.size(); ++i) {
      order.push_back({{code_[live_.values[i]].phase, pack_words(~height(i), root(i))}, i});
    }
    std::ranges::sort(order, [](const Entry& a, const Entry& b) {
      if (a.key.first != b.key.first) return a.key.first < b.key.first;
      return a.key.second != b.key.second ? a.key.second < b.key.second : a.position < b.position;
    });
    for (auto first = order.begin(); first != order.end();) {
      const auto last =
          std::find_if(first, order.end(), [&](const Entry& e) { return e.key != first->key; });
      visit(std::span<const Entry>(std::exchange(first, last), last));
    }
  }

  void group_by_stage() {
    members_.clear();
    for (std::uint32_t i = 0; i < live_.size(); ++i) members_.push_back({i, 0});
    for (std::uint32_t i = live_.size(); i-- > 0;) {
      for_reads(i, [&](std::uint32_t source, bool fusable) {
        members_[source].height =
            std::max(members_[source].height, members_[i].height + (fusable ? 0 : 1));
      });
    }
    for (std::uint32_t i = 0; i < live_.size(); ++i) {
      for_reads(i, [&](std::uint32_t source, bool fusable) {
        if (fusable && members_[source].height == members_[i].height) merge_into(source, i);
      });
    }
  }

  // Finds the earliest stage at which all that the group reads is ready, and joins the groups at
  // that stage which it reads in a fusable way.
  void hoist(std::span<const Entry> group) {
    const std::uint32_t leader = group.front().position;
    if (code_[live_.values[leader]].op == Op::linear) return join_product(leader);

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

  // Joins an earlier product of the same input. That one's stage is no later, and the input is
  // ready there, so moving up to it is safe.
  void join_product(std::uint32_t position) {
    const ValueId id = live_.values[position];
    const std::uint32_t rows = code_[id].rows;
    const auto inputs = LinearView(code_, id).inputs;
    const Ref start = code_.ref(inputs.front(), 0);
    const auto [entry, is_new] = scratch_.products_by_input.try_emplace(
        {pack_words(start.row, start.value.index()), pack_words(start.column, rows)}, position);
    const ValueId earlier = live_.values[entry->second];
    const auto same = [&](const Operand& a, const Operand& b) {
      return code_.same_rows(a, b, rows);
    };
    if (!is_new && code_[earlier].phase == code_[id].phase &&
        std::ranges::equal(LinearView(code_, earlier).inputs, inputs, same)) {
      merge_into(entry->second, position);
    }
  }

  void append_step(std::span<const Entry> group, Plan& plan) const {
    const Instruction& leader = code_[live_.values[group.front().position]];
    Step step{.kind = step_kind(leader.op),
              .rows = leader.rows,
              .first_placement = narrow(plan.placements.size()),
              .placement_count = narrow(group.size())};
    for (const Entry& member : group) {
      const ValueId id = live_.values[member.position];
      plan.placements.push_back({id});
      step.flops += flops(code_, id);
      step.work += work(code_, id);
    }
    plan.steps.push_back(step);
  }

  std::uint32_t root(std::uint32_t position) {
    while (members_[position].parent != position) {
      position = members_[position].parent = members_[members_[position].parent].parent;
    }
    return position;
  }
  std::uint32_t height(std::uint32_t position) { return members_[root(position)].height; }
  /// The joined group has the stage of `target`.
  void merge_into(std::uint32_t target, std::uint32_t position) {
    const std::uint32_t new_root = root(target);
    members_[root(position)].parent = new_root;
  }

  const Code& code_;
  const LiveValues& live_;
  FuseArrays& scratch_;
  std::vector<FuseArrays::Member>& members_ = scratch_.members;
};

}  // namespace

void fuse(const Code& code, const LiveValues& live, bool fusion, Plan& plan, FuseScratch& scratch) {
  Fuser(code, live, scratch.get()).run(fusion, plan);
}

}  // namespace copse::detail
