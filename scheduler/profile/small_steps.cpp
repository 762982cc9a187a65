#include "scheduler/profile/small_steps.h"

#include <algorithm>
#include <bit>
#include <bitset>

#include <fmt/format.h>

#include "runtime/support/fail.h"
#include "scheduler/profile/cures.h"
#include "scheduler/profile/prices.h"

namespace copse::detail {
namespace {

/// A call site that causes no more rounds than this is not blamed: merging them would save little.
constexpr Index kExcusedRounds = 2;
/// Where samples are not marked, fewer variants than this may be the gates of one cell.
constexpr Index kSuspiciousVariants = 6;
/// A cure that asks for more of something is taken to give so many times as much.
constexpr double kEnlargement = 8;

std::string name_of_reader(const Tape& tape, const ValueRead& read) {
  const std::string_view path = read.site.file;
  const std::string& scope = tape.provenance.scopes().path(read.scope);
  return fmt::format("{}:{}{}{}", path.substr(path.find_last_of('/') + 1), read.site.line,
                     scope.empty() ? "" : " in ", scope);
}

const char* cure_for(ValueRead::Kind read) {
  if (read == ValueRead::Kind::backward) return cure::kOneBackward;
  return read == ValueRead::Kind::waiting ? cure::kMoreWaiting : cure::kWait;
}

/// The shapes of a node's operands, as in `[150]` or `[3, 4] and [4]`.
std::string operand_shapes(const Tape& tape, NodeId node) {
  const auto operands = tape.nodes.operands(node);
  if (operands.empty()) return to_string(tape.shape_of(node));
  const Shape front = tape.shape_of(operands.front());
  const Shape back = tape.shape_of(operands.back());
  return front == back ? to_string(front) : fmt::format("{} by {}", front, back);
}

std::uint64_t operand_types(const Tape& tape, NodeId node) {
  const auto operands = tape.nodes.operands(node);
  if (operands.empty()) return tape.nodes[node].type.index();
  return pack_words(tape.nodes[operands.front()].type.index(),
                    tape.nodes[operands.back()].type.index());
}

}  // namespace

void SmallSteps::begin_graph() {
  for (Reader* reader : active_readers_) reader->rounds = 0;
  active_readers_.clear();
  stretches_.clear();
}

void SmallSteps::count(const FinishedRound& round) {
  // Growing these only when a round is examined would make a warm executor allocate.
  const auto [first, end] = round.buckets.of_round();
  const std::size_t instructions = round.passes.first_gradient() - round.passes.first_value;
  case_of_bucket_.reserve(std::bit_ceil(end - first));
  depths_.reserve(std::bit_ceil(instructions));
  varied_.reserve(depths_.capacity());
  candidates_.reserve(depths_.capacity());

  const CaseId id = blame_round(round);
  if (id != (stretches_.empty() ? kNone : stretches_.back().id)) {
    stretches_.push_back({first, id});
  }
}

// The case that explains all of a round's buckets, or `kNone`.
CaseId SmallSteps::blame_round(const FinishedRound& round) {
  if (round.options.policy == Policy::none) {
    return described(Cause::policy, "", "Policy::none runs every node alone.", cure::kAutomatic);
  }
  const ValueRead& read = round.cause;
  if (read.kind == ValueRead::Kind::none || read.site.line == 0) return kNone;
  Reader& reader = readers_[{read.site.file, read.site.line, read.scope}];
  if (reader.rounds == 0) active_readers_.push_back(&reader);
  if (++reader.rounds <= kExcusedRounds) return kNone;

  if (reader.id == kNone) reader.id = cases_.find(Cause::reads, name_of_reader(round.tape, read));
  if (Case& found = cases_[reader.id]; found.worsens(static_cast<double>(reader.rounds))) {
    found.cure = cure_for(read.kind);
  }
  return reader.id;
}

void SmallSteps::examine(const FinishedRound& round, double weight) {
  const Code& code = round.code;
  const auto [first_bucket, end_bucket] = round.buckets.of_round();
  const CaseId of_round = stretches_.empty() ? kNone : stretches_.back().id;
  case_of_bucket_.assign(end_bucket - first_bucket, of_round);

  const ValueId first = round.passes.first_value;
  depths_.clear();
  for (ValueId id = first; !round.goes_back(id); ++id) {
    std::uint32_t depth = 0;
    for (const Read& read : code.reads(id)) {
      if (read.value >= first) depth = std::max(depth, depths_[read.value - first] + 1);
    }
    depths_.push_back(depth);
  }
  if (of_round == kNone) {
    list_varied(round);
    blame_variants(round, Cause::shapes);
    blame_variants(round, Cause::weights);
  }

  CaseId id = kNone;
  for (const Step& step : round.plan.steps) {
    id = blame_step(round, step);
    charge(id, weight * price_small_step(round, step));
    cases_[id].steps += weight;
    cases_[id].rows += weight * step.rows;
  }
  if (id != kNone) charge(of_round == kNone ? id : of_round, weight * price_empty_round(round));
}

// Merging n rounds or variants into one leaves an nth of their cost.
void SmallSteps::charge(CaseId id, double time) {
  Case& found = cases_[id];
  const bool merges_variants = found.cause == Cause::shapes || found.cause == Cause::weights;
  const double merged = merges_variants ? found.extent : kEnlargement;
  found.sampled += {time, time * (1 - 1 / merged)};
}

CaseId SmallSteps::described(Cause cause, std::string_view place, const char* explanation,
                             const char* cure) {
  const CaseId id = cases_.find(cause, place);
  if (Case& found = cases_[id]; found.worsens(1)) {
    found.explanation = explanation;
    found.cure = cure;
  }
  return id;
}

// Lists the round's instructions whose op has more than one signature. Only those can be variants
// of each other, and leaving out the rest saves sorting them.
void SmallSteps::list_varied(const FinishedRound& round) {
  const Buckets& buckets = round.buckets;
  const auto op_of = [&](ValueId id) { return static_cast<std::size_t>(round.code[id].op); };
  std::array<SignatureId, kOps.size()> seen;
  seen.fill(kNone);
  std::bitset<kOps.size()> varies;
  varied_.clear();
  for (const Placement& placement : round.plan.placements) {
    const BucketId bucket = round.code[placement.value].origin.bucket;
    if (round.goes_back(placement.value) || bucket < buckets.of_round().first) continue;
    const SignatureId before =
        std::exchange(seen[op_of(placement.value)], buckets[bucket].signature);
    if (before != kNone && before != buckets[bucket].signature) varies.set(op_of(placement.value));
    varied_.push_back(placement.value);
  }
  std::erase_if(varied_, [&](ValueId id) { return !varies.test(op_of(id)); });
}

// Buckets of one op, depth and scope that differ only in their shapes, or only in their weight.
void SmallSteps::blame_variants(const FinishedRound& round, Cause cause) {
  const Tape& tape = round.tape;
  candidates_.clear();
  for (const ValueId value : varied_) {
    const Instruction& instruction = round.code[value];
    if (cause == Cause::weights && instruction.parameter == kNone) continue;
    std::uint64_t same = instruction.parameter.index();
    std::uint64_t variant = operand_types(tape, round.first_node(instruction));
    if (cause == Cause::weights) std::swap(same, variant);
    candidates_.push_back({{instruction.op, depths_[value - round.passes.first_value],
                            round.scope(instruction), same},
                           variant,
                           value});
  }
  std::ranges::sort(candidates_, {},
                    [](const Candidate& c) { return std::tie(c.group, c.variant, c.value); });

  for (auto first = candidates_.begin(); first != candidates_.end();) {
    const auto last = std::find_if(first, candidates_.end(),
                                   [&](const Candidate& c) { return c.group != first->group; });
    const std::span group(std::exchange(first, last), last);
    if (group.front().variant == group.back().variant) continue;
    Index variants = 1;
    for (std::size_t i = 1; i < group.size(); ++i) {
      variants += group[i].variant != group[i - 1].variant ? 1 : 0;
    }
    const auto sample = [&](const Candidate& c) {
      return tape.provenance.sample_of(round.first_node(round.code[c.value]));
    };
    const auto of_another = [&](const Candidate& c) { return sample(c) != sample(group.front()); };
    if (tape.provenance.has_samples() ? std::ranges::none_of(group, of_another)
                                      : variants < kSuspiciousVariants) {
      continue;
    }

    const CaseId id = cases_.find(cause, round.place(round.code[group.front().value]));
    for (const Candidate& c : group) {
      case_of_bucket_[round.code[c.value].origin.bucket - round.buckets.of_round().first] = id;
    }
    if (cases_[id].worsens(static_cast<double>(variants))) {
      explain_variants(round, group, cases_[id]);
    }
  }
}

void SmallSteps::explain_variants(const FinishedRound& round, std::span<const Candidate> group,
                                  Case& found) {
  const Instruction& a = round.code[group.front().value];
  const Instruction& b =
      round.code[std::ranges::upper_bound(group, group.front().variant, {}, &Candidate::variant)
                     ->value];
  const Tape& tape = round.tape;
  const char* op = round.written_op(a).name;
  if (found.cause == Cause::shapes) {
    found.explanation =
        fmt::format("Shapes differ: {} takes {} against {}, among {} shapes at one depth.", op,
                    operand_shapes(tape, round.first_node(a)),
                    operand_shapes(tape, round.first_node(b)), found.extent);
    found.cure = a.op == Op::custom ? "" : cure::kRows;  // Those merge only for equal shapes.
    return;
  }
  constexpr std::size_t kLongestName = 60;
  const auto name = [&](const Instruction& product) {
    return shortened(tape.parameters[product.parameter].state->name, kLongestName);
  };
  found.explanation = fmt::format(
      "A different weight per sample: {} uses '{}' against '{}', among {} weights at one depth.",
      op, name(a), name(b), found.extent);
  found.cure = cure::kShareWeight;
}

// The case of an instruction's bucket, if it has one so far.
CaseId SmallSteps::case_of(const FinishedRound& round, ValueId id) const {
  const BucketId bucket = round.code[id].origin.bucket, first = round.buckets.of_round().first;
  if (bucket == kNone) return kNone;
  if (bucket >= first) return case_of_bucket_[bucket - first];
  const auto after = std::ranges::upper_bound(stretches_, bucket, {}, &Stretch::first);
  return after == stretches_.begin() ? kNone : after[-1].id;
}

CaseId SmallSteps::blame_step(const FinishedRound& round, const Step& step) {
  const Code& code = round.code;
  for (const Placement& placement : round.plan.placements_of(step)) {
    if (const CaseId known = case_of(round, placement.value); known != kNone) return known;
  }

  const ValueId id = round.plan.leader(step);
  CaseId found = kNone;
  if (!is_heavy(code[id].op)) {  // It is as small as the product that it follows.
    for (const Read& read : code.reads(id)) {
      if (found == kNone) found = case_of(round, read.value);
    }
  } else if (code[id].origin.beyond_bound && !round.reused_plan && round.passes.schedule.windowed) {
    found = described(Cause::window, round.place(code[id]),
                      "A loop's parallel_iterations keeps apart products that could merge.",
                      cure::kWiden);
  } else if (code[id].origin.beyond_bound && round.options.policy != Policy::automatic) {
    found = described(Cause::policy, "", "The policy launches more products than the lower bound.",
                      cure::kAutomatic);
  }
  if (found == kNone) {
    found = described(Cause::serial, round.place(code[id]), "Few nodes were ready at once.",
                      cure::kMoreSamples);
  }
  const BucketId first = round.buckets.of_round().first;
  for (const Placement& placement : round.plan.placements_of(step)) {
    if (const BucketId bucket = code[placement.value].origin.bucket;
        bucket != kNone && bucket >= first) {
      case_of_bucket_[bucket - first] = found;
    }
  }
  return found;
}

}  // namespace copse::detail
