#include "devices/cuda/lowering/chains.h"

#include <algorithm>

namespace copse::detail::cuda {
namespace {

// A row of few items would leave most of a chain's threads idle.
bool suits_chain(const Task& task) {
  const KernelKind kind = task.computation.kind;
  const bool has_kernel = kind == KernelKind::map ||
                          (kind == KernelKind::copy && !task.delivers && !task.rounds) ||
                          (kind == KernelKind::list_sum && task.has_short_lists);
  return has_kernel && is_lean(task) && task.lane_bits == 0 && task.size.items > kWarp;
}

/// Whether item i of one is item j of the other, for some i and j that differ. Listed rows never
/// are, since a step reads its own values only as views.
bool are_staggered(const Rows& a, const Rows& b, std::uint32_t items) {
  if (a.kind != b.kind || a.kind == Rows::Kind::listed || a.base == b.base) return false;
  const Rows& first = a.base < b.base ? a : b;
  return std::max(a.base, b.base) < first.from(items).base;
}

/// Whether one thread can go from `earlier` to `later` without waiting for the others.
bool may_follow(const Task& earlier, const Task& later) {
  const std::uint32_t items = later.size.items;
  const auto writes_into = [items](const Task& writer, const Task& other) {
    const auto meets = [&](const Rows& rows) { return are_staggered(writer.out, rows, items); };
    return meets(other.out) || meets(other.in[0]) ||
           (other.operand_count == 2 && meets(other.in[1]));
  };
  return earlier.size.items == items && !writes_into(earlier, later) &&
         !writes_into(later, earlier);
}

}  // namespace

void link_chains(std::span<Task> tasks) {
  for (std::size_t first = 0, end = 1; first < tasks.size(); first = end++) {
    if (!suits_chain(tasks[first])) continue;
    const auto extends = [&](const Task& next) {
      return suits_chain(next) &&
             std::ranges::all_of(tasks.subspan(first, end - first),
                                 [&](const Task& earlier) { return may_follow(earlier, next); });
    };
    while (end < tasks.size() && end % Program::kStagedTasks != 0 && extends(tasks[end])) ++end;
    for (std::size_t i = first; i < end; ++i) {
      tasks[i].chain_length = static_cast<std::uint8_t>(end - i);
    }
  }
}

}  // namespace copse::detail::cuda
