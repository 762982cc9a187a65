#include "scheduler/profile/diagnosis.h"

#include <algorithm>
#include <bitset>
#include <set>

#include <fmt/format.h>

#include "runtime/ir/cost.h"
#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

constexpr std::uint32_t kSmallStep = 8;
/// A call site that causes no more rounds than this is not blamed: merging them would save little.
constexpr Index kExcusedRounds = 2;
constexpr double kLeastCost = 0.1;
constexpr std::size_t kMostFindings = 5;
/// Where samples are not marked, fewer variants than this may be the gates of one cell.
constexpr Index kSuspiciousVariants = 6;

std::string place_of(const FinishedRound& round, const Instruction& instruction) {
  return round.tape.provenance.scopes().path(round.scope(instruction));
}

std::string name_of_site(const CallSite& site) {
  const std::string_view path = site.file;
  const std::string_view file = path.substr(path.find_last_of('/') + 1);
  return fmt::format("{}:{}", file, site.line);
}

const char* cure_for(ValueRead::Kind read) {
  if (read == ValueRead::Kind::backward) return "Sum the samples' losses, and call backward once.";
  if (read == ValueRead::Kind::waiting) {
    return "Run more samples at once, or choose with `where`, which reads nothing.";
  }
  return "Record the samples under for_each_sample, so that they wait for each other. Or record "
         "them all first, and read after one Graph::evaluate.";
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

void Diagnosis::begin_graph() {
  case_of_bucket_.clear();
  depths_.clear();
  rounds_by_site_.clear();
}

void Diagnosis::examine(const FinishedRound& round, Policy policy) {
  const Code& code = round.code;
  const Buckets& buckets = round.buckets;
  case_of_bucket_.resize(buckets.of_round().first.index(), kNone);
  case_of_bucket_.resize(buckets.end_id().index(), blame_round(round, policy));

  for (ValueId id = depths_.end_id(); !round.goes_back(id); ++id) {
    std::uint32_t depth = 0;
    for (const Read& read : code.reads(id)) depth = std::max(depth, depths_[read.value] + 1);
    depths_.push_back(depth);
  }
  list_varied(round);
  blame_variants(round, Cause::shapes);
  blame_variants(round, Cause::weights);

  for (const Step& step : round.plan.steps) {
    Case& found = cases_[blame_step(round, step, policy)];
    found.waste += static_cast<double>(waste(step));
    cost_ += static_cast<double>(step.work + overhead(step));
    ++found.steps;
    found.small_steps += step.rows < kSmallStep ? 1 : 0;
  }
}

std::uint32_t Diagnosis::find_case(Cause cause, std::string place) {
  const Key key(cause, std::move(place));
  if (const auto found = case_ids_.find(key); found != case_ids_.end()) return found->second;
  cases_.push_back({key});  // First, so that no id is left without its case if memory runs out.
  return case_ids_[key] = narrow(cases_.size() - 1);
}

// The case that explains all of a round's buckets, or `kNone`.
std::uint32_t Diagnosis::blame_round(const FinishedRound& round, Policy policy) {
  if (policy == Policy::none) {
    const std::uint32_t id = find_case(Cause::policy, "");
    cases_[id].explanation = "Policy::none runs every node alone.";
    cases_[id].suggestion = "Use Policy::automatic.";
    return id;
  }
  const ValueRead& read = round.cause;
  if (read.kind == ValueRead::Kind::none || round.nodes.size() == 0) return kNone;
  const Index rounds = ++rounds_by_site_[{read.site.file, read.site.line}];
  if (rounds <= kExcusedRounds) return kNone;

  const std::string& scope = round.tape.provenance.scopes().path(read.scope);
  const std::uint32_t id =
      find_case(Cause::reads, name_of_site(read.site) + (scope.empty() ? "" : " in " + scope));
  if (Case& found = cases_[id]; rounds > found.extent) {
    found.extent = rounds;
    found.suggestion = cure_for(read.kind);
  }
  return id;
}

// Lists the round's instructions whose op has more than one signature. Only those can be variants
// of each other, and leaving out the rest saves sorting them.
void Diagnosis::list_varied(const FinishedRound& round) {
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
void Diagnosis::blame_variants(const FinishedRound& round, Cause cause) {
  const Tape& tape = round.tape;
  candidates_.clear();
  for (const ValueId value : varied_) {
    const Instruction& instruction = round.code[value];
    if (cause == Cause::weights && instruction.parameter == kNone) continue;
    std::uint64_t same = instruction.parameter.index();
    std::uint64_t variant = operand_types(tape, round.first_node(instruction));
    if (cause == Cause::weights) std::swap(same, variant);
    candidates_.push_back(
        {{instruction.op, depths_[value], round.scope(instruction), same}, variant, value});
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

    const std::uint32_t id = find_case(cause, place_of(round, round.code[group.front().value]));
    for (const Candidate& c : group) case_of_bucket_[round.code[c.value].origin.bucket] = id;
    if (variants > cases_[id].extent) explain_variants(round, group, variants, cases_[id]);
  }
}

void Diagnosis::explain_variants(const FinishedRound& round, std::span<const Candidate> group,
                                 Index variants, Case& found) const {
  const Instruction& a = round.code[group.front().value];
  const Instruction& b =
      round.code[std::ranges::upper_bound(group, group.front().variant, {}, &Candidate::variant)
                     ->value];
  const Tape& tape = round.tape;
  const NodeId node = round.first_node(a);
  const char* op = name_of(tape.signature_of(node).op, tape.signature_of(node).attributes);
  found.extent = variants;
  if (found.key.first == Cause::shapes) {
    found.explanation = fmt::format(
        "Shapes differ: {} takes {} against {}, among {} shapes at one depth.", op,
        operand_shapes(tape, node), operand_shapes(tape, round.first_node(b)), variants);
    found.suggestion =
        "Make what varies in length the rows of a matrix, even if that has one column. Or pad it "
        "to one shape.";
    return;
  }
  const ParameterState& one = *tape.parameters[a.parameter].state;
  const ParameterState& other = *tape.parameters[b.parameter].state;
  constexpr std::size_t kLongestName = 60;
  found.explanation = fmt::format(
      "A different weight per sample: {} uses '{}' against '{}', among {} weights at one depth.",
      op, shortened(one.name, kLongestName), shortened(other.name, kLongestName), variants);
  found.suggestion =
      "Share one weight, and feed in what differs as an embedding. Or keep the matrices in one "
      "table, and use matmul with Graph::lookup.";
}

std::uint32_t Diagnosis::blame_step(const FinishedRound& round, const Step& step, Policy policy) {
  const Code& code = round.code;
  const auto known = [&](ValueId id) {
    return code[id].origin.bucket == kNone ? kNone : case_of_bucket_[code[id].origin.bucket];
  };
  for (const Placement& placement : round.plan.placements_of(step)) {
    if (known(placement.value) != kNone) return known(placement.value);
  }

  const ValueId id = round.plan.leader(step);
  std::uint32_t found = kNone;
  if (!is_heavy(code[id].op)) {  // It is as small as the product that it follows.
    for (const Read& read : code.reads(id)) found = found == kNone ? known(read.value) : found;
  } else if (code[id].origin.beyond_bound && round.passes.schedule.windowed) {
    found = find_case(Cause::window, place_of(round, code[id]));
  } else if (code[id].origin.beyond_bound && policy != Policy::automatic) {
    found = find_case(Cause::policy, "");
    cases_[found].explanation = "The policy launches more products than the lower bound.";
    cases_[found].suggestion = "Use Policy::automatic.";
  }
  if (found == kNone) found = find_case(Cause::serial, place_of(round, code[id]));
  for (const Placement& placement : round.plan.placements_of(step)) {
    if (const BucketId bucket = code[placement.value].origin.bucket; bucket != kNone) {
      case_of_bucket_[bucket] = found;
    }
  }
  return found;
}

Diagnosis& Diagnosis::operator+=(const Diagnosis& other) {
  cost_ += other.cost_;
  for (const Case& added : other.cases_) {
    Case& total = cases_[find_case(added.key.first, added.key.second)];
    const Case before = total;
    if (added.extent >= before.extent) total = added;
    total.waste = before.waste + added.waste;
    total.steps = before.steps + added.steps;
    total.small_steps = before.small_steps + added.small_steps;
  }
  return *this;
}

// A cause counts if it is costly over all its places, and then its costliest places are named.
std::vector<Finding> Diagnosis::findings() const {
  std::map<Cause, double> by_cause;
  for (const Case& found : cases_) by_cause[found.key.first] += ratio(found.waste, cost_);
  std::vector<Case> worst = cases_;
  std::ranges::stable_sort(worst, std::greater(), &Case::waste);

  std::vector<Finding> findings;
  std::set<Cause> named;
  for (const Case& found : worst) {
    const auto& [cause, place] = found.key;
    Finding finding{cause, ratio(found.waste, cost_), place, found.explanation, found.suggestion};
    const bool is_first = named.insert(cause).second;
    if ((is_first ? by_cause[cause] : finding.cost) < kLeastCost ||
        findings.size() == kMostFindings) {
      continue;
    }
    if (cause == Cause::reads) {
      finding.explanation =
          fmt::format("A value read at this place forced {} rounds in one graph.", found.extent);
    } else if (cause == Cause::window) {
      finding.explanation = "A loop's parallel_iterations keeps apart products that could merge.";
      finding.suggestion = "Raise it, if memory allows.";
    } else if (cause == Cause::serial) {
      finding.explanation =
          "The chain is inherently serial: each step needs the one before, and few samples are "
          "that deep.";
      finding.suggestion =
          "Put more samples in each graph, preferably of similar depth. In a request queue, raise "
          "max_wait.";
    }
    finding.explanation += fmt::format(" {} of {} steps had under {} rows.", found.small_steps,
                                       found.steps, kSmallStep);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace copse::detail
