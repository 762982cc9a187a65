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
    std::uint32_t phase;
    std::uint32_t first_source, end_of_sources;
    std::uint32_t first, next;  ///< The list of a root's group, from `list_groups`.
    bool is_cheap;
  };
  /// A live value that an instruction reads.
  struct Source {
    std::uint32_t position;
    std::uint32_t stages;  ///< How many must lie between the two: 0 if the read is fusable, or 1.
  };
  struct Group {
    std::uint64_t stage;  ///< Its phase and height, in topological order.
    std::uint32_t root;
  };

  FlatArray<Member> members;
  FlatArray<Source> sources;
  FlatArray<Group> groups;
  /// The first product seen, by where its input starts and by its rows.
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, std::uint32_t> products_by_input;
};

namespace {

class Fuser {
 public:
  Fuser(const Code& code, const LiveValues& live, Fusion fusion, FuseArrays& scratch)
      : code_(code), live_(live), fusion_(fusion), scratch_(scratch) {}

  void run(Plan& plan) {
    plan.steps.clear();
    plan.placements.clear();
    list_members();
    if (fusion_ == Fusion::none) {
      for (std::uint32_t i = 0; i < live_.size(); ++i) append_step(i, plan);
      return;
    }
    group_by_stage();
    recycle(scratch_.products_by_input);
    for (const Group& group : list_groups()) hoist(members_[group.root].first);
    for (const Group& group : list_groups()) append_step(members_[group.root].first, plan);
  }

 private:
  using Group = FuseArrays::Group;
  using Member = FuseArrays::Member;
  using Source = FuseArrays::Source;

  bool counts_as_cheap(const Instruction& instruction) const {
    constexpr std::uint32_t kManyRows = 128;
    if (!is_heavy(instruction.op)) return true;
    const ProductDims dims = instruction.attributes.dims.product();
    return fusion_ == Fusion::with_products && instruction.rows >= kManyRows &&
           is_linear(instruction.op) && dims.k > 0 && dims.n > 0;
  }

  /// Makes each instruction a group.
  void list_members() {
    FlatArray<Source>& sources = scratch_.sources;
    sources.clear();
    scratch_.members.clear();
    members_ = scratch_.members.extend(live_.size());
    for (std::uint32_t i = 0; i < live_.size(); ++i) {
      const Instruction& instruction = code_[live_.values[i]];
      const bool is_cheap = counts_as_cheap(instruction);
      const std::uint32_t first_source = narrow(sources.size());
      for (const Read& read : code_.reads(live_.values[i])) {
        const std::uint32_t source = live_.positions[read.value];
        if (source == kNone) continue;
        const bool fusable = is_cheap && read.aligned && members_[source].is_cheap &&
                             members_[source].phase == instruction.phase;
        sources.push_back({source, fusable ? 0U : 1U});
      }
      members_[i] = {i,     0,     instruction.phase, first_source, narrow(sources.size()),
                     kNone, kNone, is_cheap};
    }
  }
  std::span<const Source> sources_of(std::uint32_t position) const {
    const Source* all = scratch_.sources.data();
    return {all + members_[position].first_source, all + members_[position].end_of_sources};
  }

  /// Links the members of each group, and returns the groups. Both are in topological order.
  std::span<const Group> list_groups() {
    FlatArray<Group>& groups = scratch_.groups;
    groups.clear();
    for (std::uint32_t i = 0; i < live_.size(); ++i) {
      Member& member = members_[i];
      member.first = kNone;
      if (member.parent == i) groups.push_back({pack_words(member.phase, ~member.height), i});
    }
    for (std::uint32_t i = live_.size(); i-- > 0;) {
      members_[i].next = std::exchange(members_[root(i)].first, i);
    }
    std::ranges::sort(groups, [](const Group& a, const Group& b) {
      return a.stage != b.stage ? a.stage < b.stage : a.root < b.root;
    });
    return groups;
  }

  void group_by_stage() {
    for (std::uint32_t i = live_.size(); i-- > 0;) {
      for (const auto [source, stages] : sources_of(i)) {
        members_[source].height = std::max(members_[source].height, members_[i].height + stages);
      }
    }
    for (std::uint32_t i = 0; i < live_.size(); ++i) {
      for (const auto [source, stages] : sources_of(i)) {
        if (stages == 0 && members_[source].height == members_[i].height) merge_into(source, i);
      }
    }
  }

  // Finds the earliest stage at which all that a group reads is ready, and joins the groups at that
  // stage which it reads in a fusable way. `leader` is its first member.
  void hoist(std::uint32_t leader) {
    if (!members_[leader].is_cheap) {
      if (code_[live_.values[leader]].op == Op::linear) join_product(leader);
      return;
    }
    const std::uint32_t own = root(leader);
    std::uint32_t highest = kNone;
    bool can_join = false;
    for (std::uint32_t i = leader; i != kNone; i = members_[i].next) {
      for (const auto [source, stages] : sources_of(i)) {
        if (root(source) == own) continue;
        highest = std::min(highest, height(source) - stages);
        can_join = can_join || stages == 0;
      }
    }
    for (std::uint32_t i = leader; can_join && i != kNone; i = members_[i].next) {
      for (const auto [source, stages] : sources_of(i)) {
        if (stages == 0 && height(source) == highest) merge_into(source, leader);
      }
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

  void append_step(std::uint32_t leader, Plan& plan) const {
    const Instruction& first = code_[live_.values[leader]];
    const bool is_program = members_[leader].is_cheap && members_[leader].next != kNone;
    Step step{.kind = is_program ? StepKind::program : step_kind(first.op),
              .rows = first.rows,
              .first_placement = narrow(plan.placements.size())};
    for (std::uint32_t i = leader; i != kNone; i = members_[i].next) {
      const ValueId id = live_.values[i];
      plan.placements.push_back({id});
      ++step.placement_count;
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
  const Fusion fusion_;
  FuseArrays& scratch_;
  Member* members_ = nullptr;
};

}  // namespace

void fuse(const Code& code, const LiveValues& live, Fusion fusion, Plan& plan,
          FuseScratch& scratch) {
  Fuser(code, live, fusion, scratch.get()).run(plan);
}

}  // namespace copse::detail
