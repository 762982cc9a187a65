#include "scheduler/pipeline.h"

#include <algorithm>

#include "runtime/ir/print.h"
#include "runtime/ir/verify.h"
#include "scheduler/batching/inspect.h"

namespace copse::detail {
namespace {

#ifdef NDEBUG
constexpr bool kVerifiesPasses = false;
#else
constexpr bool kVerifiesPasses = true;
#endif

/// A backward pass will read these on the host, to find which rows of a table have a gradient.
void want_computed_ids(const Code& code, Round& round) {
  for (const ValueId id : IdRange<ValueId>{round.first_value, round.first_gradient()}) {
    if (code[id].op != Op::lookup_computed || !code[id].needs_gradient) continue;
    for (const Read& read : code.reads(id)) round.wanted.push_back(read.value);
  }
}

void want_accumulated_terms(const Code& code, Round& round) {
  for (const ValueId id : round.backward.accumulations) {
    for (const Read& read : code.reads(id)) {
      if (read.value != code[id].after) round.wanted.push_back(read.value);
    }
  }
}

void list_wanted(const Tape& tape, const Goal& goal, const MergedGraph& graph, Round& round) {
  round.wanted.clear();
  const auto want = [&](NodeId node) {
    graph.for_places(tape, node,
                     [&](Ref start, std::uint32_t) { round.wanted.push_back(start.value); });
  };
  std::ranges::for_each(goal.outputs, want);
  round.hooked.clear();
  if (goal.hooks != nullptr && !goal.hooks->empty()) {
    round.selection.nodes.for_results([&](NodeId node) {
      if (goal.hooks->contains(node)) round.hooked.push_back(node);
    });
    std::ranges::sort(round.hooked);
  }
  std::ranges::for_each(round.hooked, want);
  if (tape.has_computed_lookups) want_computed_ids(graph.code, round);
  if (!goal.backward) return;
  const auto add = [&](std::span<const ValueId> ids) {
    round.wanted.insert(round.wanted.end(), ids.begin(), ids.end());
  };
  if (goal.accumulation == Accumulation::at_once) {
    add(round.backward.accumulations);
  } else {
    want_accumulated_terms(graph.code, round);
  }
  add(round.backward.watched);
  if (round.uses) add(round.uses->copies());
}

/// Adds to what is wanted the instructions that could fail but are not live. Those compute outputs
/// of a traced cell that nothing reads, or gradients on their way to an empty tensor. Left out,
/// they would run only if another row needed them, and whether a sample fails would depend on its
/// batch.
bool want_what_can_fail(const PassOptions& options, const Code& code, Round& round) {
  const std::size_t count = round.wanted.size();
  const ValueId end = options.keeps_all ? code.end_id() : round.first_gradient();
  for (const ValueId id : IdRange<ValueId>{round.first_value, end}) {
    if (round.live.positions[id] != kNone) continue;
    const Op op = code[id].op;
    const bool is_checked = !is_view(op) && op != Op::accumulate && op != Op::accumulate_outer;
    if (has_trait(op, kRefuses) || (options.keeps_all && is_checked)) round.wanted.push_back(id);
  }
  return round.wanted.size() > count;
}

Fusion fusion_for(const PassOptions& options) {
  if (!options.fusion) return Fusion::none;
  return options.fuses_products ? Fusion::with_products : Fusion::cheap_ops;
}

/// The values before this one are kept for later rounds, if they are stored at all.
ValueId end_of_kept(const Goal& goal, const PassOptions& options, const Code& code,
                    const Round& round) {
  if (options.keeps_all) return code.end_id();
  return goal.keep == Keep::everything ? round.first_gradient() : ValueId(0);
}

/// Whether the passes' working arrays, which grow with the buckets, are too large to keep. Making
/// them again must cost no more than the round does, though some are as long as the whole graph.
bool is_very_deep(const Buckets& buckets) {
  constexpr std::uint32_t kManyBuckets = 1U << 17U;
  const auto [first, last] = buckets.of_round();
  return last - first >= std::max(kManyBuckets, first.index());
}

/// Frees what no pass after this one reads.
void free_scratch(Pass pass, MergedGraph& graph, Round& round, PassScratch& scratch) {
  scratch = {};
  if (pass == Pass::bucket) round.selection.tags = decltype(Selection::tags)();
  if (pass == Pass::merge) graph.buckets.free_members();
  if (pass == Pass::link) round.hazards = Hazards();
}

}  // namespace

void plan_round(const Tape& tape, const Goal& goal, const PassOptions& options, MergedGraph& graph,
                Round& round, PassScratch& scratch, const std::function<void(Pass)>& after) {
  const auto done = [&](Pass pass) {
    if (kVerifiesPasses) verify_after(pass, tape, goal, graph, round);
    if (after) after(pass);
    if (pass != Pass::select && is_very_deep(graph.buckets)) {
      free_scratch(pass, graph, round, scratch);
    }
  };
  Code& code = graph.code;

  select_nodes(tape, goal.outputs, graph.buckets, options, round.selection);
  done(Pass::select);

  bucket_nodes(tape, round.selection, options, graph.buckets, round.schedule, scratch.bucket);
  for (const NodeId output : goal.outputs) {
    graph.buckets[graph.buckets.slot(output).bucket].is_output = true;
  }
  done(Pass::bucket);

  round.first_value = code.end_id();
  merge_buckets(tape, graph.buckets, round.schedule, options, code, graph.values, scratch.merge);
  round.forward_code = code.mark();
  done(Pass::merge);

  round.uses.reset();
  if (goal.backward) {
    const NodeId loss = goal.outputs.front();
    round.uses.emplace(tape, code);
    differentiate(code, graph.place(loss), dtype_of(tape.nodes[loss].type),
                  {options.keeps_all, &*round.uses, goal.read_indices, round.first_value,
                   &round.selection.library, goal.accumulation != Accumulation::deferred},
                  round.backward, scratch.differentiate);
    done(Pass::differentiate);
  }

  list_wanted(tape, goal, graph, round);
  prune(code, graph.states, round.wanted, round.live);
  if (want_what_can_fail(options, code, round)) prune(code, graph.states, round.wanted, round.live);
  done(Pass::prune);

  fuse(code, round.live, fusion_for(options), round.plan, scratch.fuse);
  done(Pass::fuse);

  plan_memory(code, round.live, end_of_kept(goal, options, code, round), round.plan, round.hazards,
              scratch.memory);
  done(Pass::plan_memory);

  link_steps(code, round.hazards, round.plan, scratch.link);
  done(Pass::link);
}

void plan_accumulations(const PassOptions& options, const MergedGraph& graph, Round& round,
                        PassScratch& scratch) {
  const Code& code = graph.code;
  prune(code, graph.states, round.backward.accumulations, round.live);
  fuse(code, round.live, fusion_for(options), round.plan, scratch.fuse);
  plan_memory(code, round.live, ValueId(0), round.plan, round.hazards, scratch.memory);
  link_steps(code, round.hazards, round.plan, scratch.link);
}

std::string print_after(Pass pass, const Tape& tape, const MergedGraph& graph, const Round& round) {
  switch (pass) {
    case Pass::select:
      return print_selection(tape, round.selection);
    case Pass::bucket:
      return print_buckets(tape, round.selection.nodes, graph.buckets, round.schedule);
    case Pass::merge:
      return print_code(graph.code, tape.bindings(), round.first_value);
    case Pass::differentiate:
      return print_code(graph.code, tape.bindings(), round.first_gradient());
    case Pass::prune:
      return "live: " + print_values(round.live.values) + '\n';
    case Pass::fuse:
      return print_steps(round.plan);
    case Pass::plan_memory:
      return print_memory(round.plan);
    case Pass::link:
      break;
  }
  return print_edges(round.plan);
}

void verify_after(Pass pass, const Tape& tape, const Goal& goal, const MergedGraph& graph,
                  const Round& round) {
  constexpr std::size_t kMostStepsForEdges = 500;  // That check takes more than linear time.
  switch (pass) {
    case Pass::select:
      return verify_selection(goal.outputs, graph.buckets, round.selection.nodes);
    case Pass::bucket:
      return verify_buckets(tape, round.selection.nodes, graph.buckets, round.schedule);
    case Pass::merge:
      return verify_code(graph.code, round.first_value);
    case Pass::differentiate:
      return verify_code(graph.code, round.first_gradient());
    case Pass::prune:
      return verify_live(graph.code, graph.states, round.wanted, round.live);
    case Pass::fuse:
      return verify_steps(graph.code, round.plan);
    case Pass::plan_memory:
      return verify_memory(graph.code, round.plan);
    case Pass::link:
      if (round.plan.steps.size() <= kMostStepsForEdges) verify_edges(graph.code, round.plan);
  }
}

}  // namespace copse::detail
