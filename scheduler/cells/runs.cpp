#include "scheduler/cells/runs.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include <boost/container/static_vector.hpp>

namespace copse::detail {

Role role_of(const Tape& tape, const Signature& signature) {
  if (!signature.is_uniform()) return Role::boundary;
  const Op op = signature.op;
  if (op == Op::parameter || op == Op::full || op == Op::dropout_mask) return Role::passenger;
  const KernelKind kind = kernel_kind(op);
  const bool fits = kind == KernelKind::map || kind == KernelKind::runs ||
                    kind == KernelKind::expand || (op == Op::slice && !signature.is_cell_output);
  const Attributes& attributes = signature.attributes;
  if (!fits || !is_plain(signature.type) || attributes.operand_dtype != DType::float32) {
    return Role::boundary;
  }
  // An op this large gains nothing in a cell. It may be one that all samples share, such as a
  // penalty on a table, which runs once on its own but once for each sample in a cell.
  constexpr std::size_t kMostElements = 4096;
  const RunDims runs = attributes.dims.runs();
  if (tape.types.width(signature.type) > kMostElements ||
      (kind == KernelKind::runs && std::size_t{runs.count} * runs.length > kMostElements)) {
    return Role::boundary;
  }
  return attributes.flow == Flow::never ? Role::frozen_member : Role::member;
}

void RunFinder::clear() {
  signatures_.clear();
  patterns_.clear();
  recycle(patterns_by_hash_);
  checks_.clear();
  ties_.clear();
  of_round_.clear();
}

template <class NextFour>
[[gnu::always_inline]] inline bool RunFinder::passes(std::uint32_t first_check, std::uint32_t end,
                                                     NextFour next_four) const {
  using Halves [[gnu::vector_size(sizeof(FourWords))]] = std::uint64_t;
  Halves differences{};
  const Check* check = checks_.data() + first_check;
  const Check* const last = checks_.data() + end;
  do {
    differences |= std::bit_cast<Halves>((next_four() & check->masks) ^ check->expected);
  } while (++check != last);
  return (differences[0] | differences[1]) == 0;
}

[[gnu::always_inline]] inline bool RunFinder::matches(const NodeList& nodes, const Pattern& pattern,
                                                      NodeId first, NodeId end) const {
  if (pattern.size > end - first) return false;
  const Node* const own = &nodes[first];
  const NodeId* const words = nodes.arguments() + own->first_argument;
  const auto next_signatures = [next = own]() mutable {
    const Node* const four = std::exchange(next, next + 4);
    return FourWords{four[0].signature.index(), four[1].signature.index(),
                     four[2].signature.index(), four[3].signature.index()};
  };
  const auto next_arguments = [next = words, first]() mutable {
    FourWords four;
    std::memcpy(&four, std::exchange(next, next + 4), sizeof four);
    return four - first.index();
  };
  // Only the right signatures ensure that there are as many arguments.
  if (!passes(pattern.first_check, pattern.first_argument_check, next_signatures) ||
      !passes(pattern.first_argument_check, pattern.end_of_checks, next_arguments)) {
    return false;
  }
  for (std::uint32_t i = 0; i < pattern.tie_count; ++i) {
    const auto [word, leader] = ties_[pattern.first_tie + i];
    if (words[word] != words[leader]) return false;
  }
  return pattern.size == end - first || !continues(pattern.kind, own[pattern.size].signature) ||
         pattern.is_full;
}

std::span<const Run> RunFinder::find(const Tape& tape, IdRange<NodeId> range) {
  while (signatures_.size() < tape.signatures.size()) {
    signatures_.push_back({role_of(tape, tape.signatures[signatures_.end_id()])});
  }
  for (const PatternId id : of_round_) patterns_[id].count = 0;
  of_round_.clear();
  runs_.clear();

  const NodeList& nodes = tape.nodes;
  if (range.last - range.first < kLeastCellOps) return {};
  const Node* const all = nodes.data();
  const Node* const last_start = &nodes[range.last - kLeastCellOps];
  const SignatureFacts* const facts = signatures_.data();
  const auto starts_run = [facts](const Node* node) {
    const Role kind = facts[node->signature.index()].role;
    if (kind < Role::member) return false;
    const Role next = facts[node[1].signature.index()].role;
    return next == kind || next == Role::passenger;
  };
  for (const Node* next = &nodes[range.first]; next <= last_start;) {
    if (!starts_run(next)) {
      ++next;
      continue;
    }
    const NodeId node(next - all);
    PatternId& id = signatures_[next[-1].signature].next;  // A member has an operand.
    if (id == kNone || !matches(nodes, patterns_[id], node, range.last)) {
      id = find_pattern(tape, node, range.last);
    }
    Pattern& pattern = patterns_[id];
    if (pattern.ops >= kLeastCellOps) {
      if (pattern.count == 0) of_round_.push_back(id);
      ++pattern.count;
      runs_.push_back({node, pattern.size, id});
    }
    next += pattern.size;
  }
  drop_rare_runs();
  return runs_;
}

[[gnu::noinline]] PatternId RunFinder::find_pattern(const Tape& tape, NodeId first, NodeId end) {
  constexpr std::uint32_t kMostOperands = 3;
  const NodeList& nodes = tape.nodes;
  const Role kind = role(nodes[first].signature);
  Pattern pattern{.example = first, .kind = kind};
  std::uint64_t hash = 0;
  std::uint32_t reads = 0;
  NodeId node = first;
  for (; node < end && !pattern.is_full && continues(kind, nodes[node].signature); ++node) {
    hash = WordHash::mix(hash, nodes[node].signature.index());
    for (const NodeId operand : nodes.operands(node)) {
      hash = WordHash::mix(hash, operand < first ? kNone : operand - first);
    }
    reads += std::max(nodes[node].operand_count, 1U);
    pattern.is_full = reads + kMostOperands > kMostRunSize;
  }
  pattern.size = node - first;
  // Patterns that differ only in their ties have one hash, and take the numbers after it.
  for (auto found = patterns_by_hash_.find(hash); found != patterns_by_hash_.end();
       found = patterns_by_hash_.find(++hash)) {
    if (matches(nodes, patterns_[found->second], first, end)) return found->second;
  }

  for (const NodeId each : IdRange<NodeId>{first, node}) {
    const bool is_member = role(nodes[each].signature) == kind;
    pattern.ops += is_member && tape.signature_of(each).op != Op::slice ? 1 : 0;
  }
  add_checks(nodes, pattern);
  patterns_.push_back(pattern);
  return patterns_by_hash_[hash] = patterns_.last_id();
}

void RunFinder::add_checks(const NodeList& nodes, Pattern& pattern) {
  constexpr std::uint32_t kSign = 1U << 31U;
  const auto expect = [&](std::size_t start, std::size_t word, std::uint32_t mask,
                          std::uint32_t value) {
    if (checks_.size() <= start + word / 4) checks_.resize(start + word / 4 + 1);
    checks_[start + word / 4].masks[word % 4] = mask;
    checks_[start + word / 4].expected[word % 4] = value & mask;
  };
  const NodeId first = pattern.example;
  pattern.first_check = narrow(checks_.size());
  for (std::uint32_t i = 0; i < pattern.size; ++i) {
    expect(pattern.first_check, i, UINT32_MAX, nodes[first + i].signature.index());
  }

  pattern.first_argument_check = narrow(checks_.size());
  pattern.first_tie = narrow(ties_.size());
  const NodeId* const words = nodes.operands(first).data();
  boost::container::static_vector<std::uint32_t, kMostRunSize> leaders;
  for (const NodeId node : IdRange<NodeId>{first, first + pattern.size}) {
    for (const NodeId& operand : nodes.operands(node)) {
      const auto word = narrow(&operand - words);
      // A node of the run must be at the same position. Any other must only come before the run.
      expect(pattern.first_argument_check, word, operand >= first ? UINT32_MAX : kSign,
             operand - first);
      if (operand >= first) continue;
      const auto leader =
          std::ranges::find(leaders, operand, [&](std::uint32_t each) { return words[each]; });
      if (leader == leaders.end()) {
        leaders.push_back(word);
      } else if (*leader != word) {  // The slices of a split share one word.
        ties_.push_back({word, *leader});
      }
    }
  }
  pattern.end_of_checks = narrow(checks_.size());
  pattern.tie_count = narrow(ties_.size()) - pattern.first_tie;
}

// A pattern that the tape has only once would not repay its cutting and compiling. And different
// cells never merge, though their ops one by one might, so where a round has many patterns only
// the frequent ones become cells.
void RunFinder::drop_rare_runs() {
  constexpr std::uint32_t kFrequent = 16;
  const std::uint32_t least = had_many_patterns() ? kFrequent : 1;
  const auto is_rare = [&](const Pattern& pattern, NodeId first) {
    return pattern.count < least || (pattern.count == 1 && pattern.example == first);
  };
  const auto may_be_rare = [&](PatternId id) {
    return is_rare(patterns_[id], patterns_[id].example);
  };
  if (std::ranges::none_of(of_round_, may_be_rare)) return;
  const auto drops = [&](Run run) { return is_rare(patterns_[run.pattern], run.first); };
  runs_.truncate(std::remove_if(runs_.begin(), runs_.end(), drops) - runs_.begin());
}

}  // namespace copse::detail
