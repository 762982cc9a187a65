#include "scheduler/plan_cache.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace copse::detail {
namespace {

/// A cheap hash of a few parts of a graph. Equal graphs share it, and so may different ones.
std::uint64_t glance_at(const Tape& tape, const Goal& goal) {
  constexpr std::size_t kSamples = 64;
  const NodeList& nodes = tape.nodes;
  const std::size_t arguments = nodes.argument_count();
  std::uint64_t hash = pack_words(narrow(nodes.size()), goal.outputs.back().index());
  const auto mix = [&](std::uint64_t word) { hash = (std::rotl(hash, 7) ^ word) * 3; };
  for (std::size_t i = 0; i < arguments; i += arguments / kSamples + 1) {
    mix(nodes.arguments()[i].index());
  }
  for (const BoundParameter& parameter : tape.parameters) mix(parameter.state->rows);
  return WordHash::mix(hash, arguments);
}

/// Writes the *question*: all that the passes read of a tape and a goal. Returns false if the graph
/// cannot be cached, because it has a custom op, a traced cell or a very long input of indices.
bool write_question(const Tape& tape, const Goal& goal, FlatArray<std::uint32_t>& words) {
  constexpr std::size_t kMostIndexFloats = 4096;
  const auto write = [&](auto... numbers) {
    std::uint32_t* next = words.extend(sizeof...(numbers));
    ((*next++ = static_cast<std::uint32_t>(numbers)), ...);
  };
  const auto write_all = [&](const auto* first, std::size_t count) {
    write(count);
    const std::size_t bytes = count * sizeof *first;
    if (bytes > 0) std::memcpy(words.extend(bytes / sizeof(std::uint32_t)), first, bytes);
  };
  words.clear();
  write(goal.keep, tape.parameters.size(), tape.signatures.size());
  for (const BoundParameter& bound : tape.parameters) {
    write(bound.state->rows, bound.state->width, bound.frozen, bound.has_observed_uses());
  }
  bool has_indices = false;
  for (const Signature& signature : tape.signatures) {
    if (signature.custom != nullptr || signature.cell != nullptr) return false;
    const Attributes& attributes = signature.attributes;
    const auto [a, b, c, d] = attributes.dims.words();
    const auto [left, right, result] = attributes.orders;
    const auto name = std::uint64_t{reinterpret_cast<std::uintptr_t>(attributes.name)};
    write(signature.op, signature.type.index(), signature.parameter.index(), signature.bias.index(),
          signature.offset, signature.is_cell_output, signature.ragged, signature.host_known,
          signature.given_operands, a, b, c, d, attributes.operand_dtype, attributes.flow,
          left.transposed, left.interleaved, right.transposed, right.interleaved,
          result.interleaved, name, name >> 32U);
    has_indices = has_indices || signature.host_known;
  }
  for (const Shape& shape : tape.types.shapes()) {
    write_all(shape.extents().data(), shape.extents().size());
  }
  const NodeList& nodes = tape.nodes;
  write(std::uint32_t{kNone});
  write_all(goal.outputs.data(), goal.outputs.size());
  write_all(nodes.data(), nodes.size());
  write_all(nodes.arguments(), nodes.argument_count());
  if (!has_indices) return true;
  // Merging turns these inputs into index lists.
  for (const NodeId node : nodes.ids()) {
    const Signature& signature = tape.signature_of(node);
    if (signature.op != Op::input || !signature.host_known) continue;
    if (tape.floats_of(node) > kMostIndexFloats) return false;
    write_all(tape.inputs.floats().data() + nodes.data(node), tape.floats_of(node));
  }
  return true;
}

}  // namespace

void PlanCache::begin_graph() {
  is_first_round_ = true;
  unselected_.clear();
}

bool PlanCache::plan(const Tape& tape, const Goal& goal, const PassOptions& options,
                     MergedGraph& graph, Round& round, PassScratch& scratch) {
  // Which ops become cells depends on what the graph's earlier rounds had, so it catches up.
  if (!unselected_.empty()) {
    select_nodes(tape, unselected_, Buckets(), options, round.selection);
    unselected_.clear();
  }
  const bool suits = std::exchange(is_first_round_, false) && !goal.backward &&
                     !goal.outputs.empty() && (goal.hooks == nullptr || goal.hooks->empty()) &&
                     tape.nodes.size() <= kMostNodes && !tape.provenance.has_iterations();
  const auto plan_afresh = [&] {
    plan_round(tape, goal, options, graph, round, scratch);
    return false;
  };
  if (!suits) return plan_afresh();
  const std::uint64_t glance = glance_at(tape, goal);
  const auto found = entries_.find(glance);
  Entry* entry = found == entries_.end() ? nullptr : found->second.get();
  const bool recurs =
      entry != nullptr ||
      std::exchange(recent_glances_[glance % recent_glances_.size()], glance) == glance;
  if (!recurs || !write_question(tape, goal, question_)) return plan_afresh();

  if (entry != nullptr && entry->question.size() == question_.size() &&
      std::equal(question_.begin(), question_.end(), entry->question.data())) {
    entry->has_just_missed = false;
    unselected_.assign(goal.outputs.begin(), goal.outputs.end());
    graph = entry->graph;
    round.plan = entry->plan;
    round.first_value = ValueId(0);
    round.forward_code = graph.code.mark();
    round.selection.recomputed_ops = 0;
    round.uses.reset();
    round.hooked.clear();
    return true;
  }
  plan_afresh();
  // One odd graph does not push out a plan that most others use.
  if (entry == nullptr || std::exchange(entry->has_just_missed, true)) {
    remember(glance, graph, round.plan);
  }
  return false;
}

void PlanCache::remember(std::uint64_t glance, const MergedGraph& graph, const Plan& plan) {
  constexpr std::size_t kBytesPerInstruction = 512;
  const std::size_t bytes = sizeof(Entry) + 2 * question_.size() * sizeof(std::uint32_t) +
                            graph.code.size() * kBytesPerInstruction +
                            2 * graph.code.mark().refs * sizeof(Ref);
  if (bytes > kMostBytes / 4) return;
  if (bytes_ + bytes > kMostBytes) clear();
  auto entry =
      std::make_unique<Entry>(Entry{{question_.begin(), question_.end()}, graph, plan, bytes});
  entry->graph.buckets.free_members();
  std::unique_ptr<Entry>& place = entries_[glance];
  bytes_ += bytes - (place == nullptr ? 0 : place->bytes);
  place = std::move(entry);
}

void PlanCache::clear() {
  entries_.clear();
  bytes_ = 0;
}

}  // namespace copse::detail
