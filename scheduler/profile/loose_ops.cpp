#include "scheduler/profile/loose_ops.h"

#include <fmt/format.h>

#include "scheduler/profile/cures.h"
#include "scheduler/profile/prices.h"

namespace copse::detail {
namespace {

/// The cheap ops on vectors that one step of the forward pass has outside cells.
struct LooseOps {
  LooseOps(const FinishedRound& round, const Step& step) {
    const Instruction* pending = nullptr;  // One that no cell can hold, after one that a cell can.
    for (const Placement& placement : round.plan.placements_of(step)) {
      const Instruction& instruction = round.code[placement.value];
      if (round.goes_back(placement.value) || placement.value < round.passes.first_value) continue;
      const Bucket& bucket = round.buckets[instruction.origin.bucket];
      const Signature& signature = round.tape.signatures[bucket.signature];
      if (bucket.has_cells() || !signature.is_uniform() || is_heavy(signature.op)) {
        pending = nullptr;
        continue;
      }
      const bool fits = role_of(round.tape, signature) != Role::boundary;
      if (!fits && first == nullptr) continue;
      if (first == nullptr) first = &instruction;
      if (!fits && pending == nullptr) pending = &instruction;
      if (fits && breaker == nullptr) breaker = pending;
      ++ops;
      nodes += bucket.size;
    }
  }

  const Instruction* first = nullptr;
  const Instruction* breaker = nullptr;  ///< One that no cell can hold, between two that it can.
  std::uint32_t ops = 0;
  double nodes = 0;
};

/// Why no cell was looked for, or null if they were.
const char* why_not_sought(const FinishedRound& round) {
  if (round.options.policy != Policy::automatic) return "only Policy::automatic looks for them";
  if (round.tape.provenance.has_iterations()) return "a loop has a finite parallel_iterations";
  return nullptr;
}

/// Without fusion, each cheap op is also a step of its own, and stores its value.
void blame_lack_of_fusion(const FinishedRound& round, double weight, Casebook& cases) {
  constexpr double kSavedShare = 0.5;
  Case& found = cases[cases.find(Cause::cells, "")];
  if (found.worsens(1)) {
    found.explanation = "Cheap ops formed no cells and did not fuse, since fusion is off.";
    found.cure = cure::kFuse;
  }
  for (const Step& step : round.plan.steps) {
    if (step.kind != StepKind::program) continue;
    const double time =
        price_loose_nodes(round, LooseOps(round, step).nodes) + price_small_step(round, step);
    found.sampled += Waste{time, kSavedShare * time} * weight;
  }
}

}  // namespace

void examine_loose_ops(const FinishedRound& round, double weight, Casebook& cases) {
  // A traced cell is expanded in each bucket, which only many calls repay.
  constexpr std::uint32_t kLeastCalls = 16;
  constexpr std::uint32_t kNodesOfCall = 2;
  if (round.reused_plan || round.options.policy == Policy::none) return;
  if (!round.options.fusion) return blame_lack_of_fusion(round, weight, cases);

  const char* const not_sought = why_not_sought(round);
  const bool are_rare = round.passes.selection.runs.had_many_patterns();
  for (const Step& step : round.plan.steps) {
    const LooseOps loose(round, step);
    if (loose.ops < kLeastCellOps ||
        (not_sought == nullptr && loose.breaker == nullptr && !are_rare)) {
      continue;
    }
    Case& found = cases[cases.find(Cause::cells, round.place(*loose.first))];
    const double time = price_loose_nodes(round, loose.nodes);
    found.sampled +=
        {time, step.rows < kLeastCalls ? 0 : time * (1 - ratio(kNodesOfCall, loose.ops))};
    if (!found.worsens(loose.nodes)) continue;
    std::string reason = "the ops differ too much from one use to the next";
    if (not_sought != nullptr) {
      reason = not_sought;
    } else if (loose.breaker != nullptr) {
      reason =
          fmt::format("no cell can hold the {} among them", round.written_op(*loose.breaker).name);
    }
    found.explanation = fmt::format("The cheap ops from {} on formed no cell, since {}.",
                                    round.written_op(*loose.first).name, reason);
    found.cure = cure::kTrace;
  }
}

}  // namespace copse::detail
