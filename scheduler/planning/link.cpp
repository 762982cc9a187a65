#include "scheduler/planning/link.h"

#include <algorithm>
#include <utility>

#include "runtime/ir/cost.h"

namespace copse::detail {

struct LinkArrays {
  std::vector<Edge> edges;                  ///< Distinct, and sorted by `to`.
  IdVector<StepId, StepId> last_successor;  ///< So far. It is how repeats are noticed.
  IdVector<StepId, std::uint64_t> finish;   ///< The work on the longest path that ends with a step.
};

namespace {

/// A step's work as seen by the clock, if there are cores for all its tiles.
std::uint64_t shortest_time(const Step& step) {
  const std::uint64_t one_tile = std::min(step.work, kLeastTileWork);
  return step.splits_weight() ? one_tile : std::max(one_tile, step.work / step.rows);
}

// A phase's last step waits for all its others, and the steps of the next phase wait for that one.
// This takes two edges for each step, where linking every pair would take their square.
void find_edges(const Code& code, const Hazards& hazards, const Plan& plan, LinkArrays& scratch) {
  scratch.edges.clear();
  scratch.last_successor.assign(plan.steps.size(), kNone);
  const auto add = [&](StepId from, StepId to) {
    if (std::exchange(scratch.last_successor[from], to) != to) scratch.edges.push_back({from, to});
  };
  const auto phase = [&](StepId id) { return code[plan.leader(plan.steps[id])].phase; };
  auto hazard = hazards.begin();
  StepId first_of_phase(0);
  for (const StepId id : plan.steps.ids()) {
    for (; hazard != hazards.end() && hazard->to == id; ++hazard) add(hazard->from, id);
    if (first_of_phase > StepId(0)) add(first_of_phase - 1, id);
    if (id == plan.steps.last_id() || phase(id + 1) == phase(id)) continue;
    for (const StepId other : IdRange<StepId>{first_of_phase, id}) add(other, id);
    first_of_phase = id + 1;
  }
}

// A counting sort of the edges by their first step.
void list_successors(std::span<const Edge> edges, Plan& plan) {
  for (const auto& [from, to] : edges) {
    ++plan.steps[from].successor_count;
    ++plan.steps[to].predecessor_count;
  }
  std::uint32_t listed = 0;
  for (Step& step : plan.steps) {
    step.first_successor = std::exchange(listed, listed + std::exchange(step.successor_count, 0));
  }
  plan.successors.resize(edges.size());
  for (const auto& [from, to] : edges) {
    Step& step = plan.steps[from];
    plan.successors[step.first_successor + step.successor_count++] = to;
  }
}

void measure(Plan& plan, LinkArrays& scratch) {
  plan.work = plan.critical_path = 0;
  scratch.finish.resize(plan.steps.size());
  auto edge = scratch.edges.begin();
  for (const StepId id : plan.steps.ids()) {
    std::uint64_t start = 0;
    for (; edge != scratch.edges.end() && edge->to == id; ++edge) {
      start = std::max(start, scratch.finish[edge->from]);
    }
    scratch.finish[id] = start + shortest_time(plan.steps[id]);
    plan.work += plan.steps[id].work;
    plan.critical_path = std::max(plan.critical_path, scratch.finish[id]);
  }
}

}  // namespace

void link_steps(const Code& code, const Hazards& hazards, Plan& plan, LinkScratch& scratch) {
  find_edges(code, hazards, plan, scratch.get());
  list_successors(scratch.get().edges, plan);
  measure(plan, scratch.get());
}

}  // namespace copse::detail
