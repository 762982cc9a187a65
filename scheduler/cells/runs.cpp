#include "scheduler/cells/runs.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "runtime/support/buffer.h"

namespace copse::detail {
namespace {

Role role_of(const Signature& signature) {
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
  return attributes.flow == Flow::never ? Role::frozen_member : Role::member;
}

}  // namespace

void RunFinder::clear() {
  signatures_.clear();
  patterns_.clear();
  recycle(patterns_by_hash_);
  checks_.clear();
  ties_.clear();
  of_round_.clear();
}

[[gnu::always_inline]] inline bool RunFinder::matches(const NodeList& nodes, const Pattern& pattern,
                                                      NodeId first, NodeId end) const {
  if (pattern.size > end - first) return false;
  const Node* const own = &nodes[first];
  const Node* const example = &nodes[pattern.example];
  const auto differs = [=](std::size_t i) {
    return own[i].signature.index() ^ example[i].signature.index();
  };
  std::size_t left = pattern.size;
  for (; left > 4; left -= 4) {
    if ((differs(left - 1) | differs(left - 2) | differs(left - 3) | differs(left - 4)) != 0)
      return false;
  }
  for (; left > 0; --left) {
    if (differs(left - 1) != 0) return false;
  }

  const NodeId* const words = nodes.operands(first).data();
  FourWords differences{};
  const NodeId* next_words = words;
  for (const Check& check : std::span(&checks_[pattern.first_check], pattern.check_count)) {
    FourWords four;
    std::memcpy(&four, std::exchange(next_words, next_words + 4), sizeof four);
    differences |= ((four - first.index()) & check.masks) ^ check.expected;
  }
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(differences);
  if ((halves[0] | halves[1]) != 0) return false;
  for (const auto [word, leader] : std::span(&ties_[pattern.first_tie], pattern.tie_count)) {
    if (words[word] != words[leader] || words[word] >= first) return false;
  }
  return pattern.size == end - first || pattern.is_full ||
         !continues(role(own->signature), own[pattern.size].signature);
}

std::span<const Run> RunFinder::find(const Tape& tape, IdRange<NodeId> range) {
  while (signatures_.size() < tape.signatures.size()) {
    signatures_.push_back({role_of(tape.signatures[signatures_.end_id()])});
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
  Pattern pattern{first};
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
  const Node& last = nodes[node - 1];
  pattern.check_count =
      narrow(divide_up(last.first_argument + last.operand_count - nodes[first].first_argument, 4));
  add_checks(nodes, pattern);
  patterns_.push_back(pattern);
  return patterns_by_hash_[hash] = patterns_.last_id();
}

void RunFinder::add_checks(const NodeList& nodes, Pattern& pattern) {
  const NodeId first = pattern.example;
  const NodeId* words = nodes.operands(first).data();
  pattern.first_check = narrow(checks_.size());
  pattern.first_tie = narrow(ties_.size());
  checks_.resize(checks_.size() + pattern.check_count);
  for (const NodeId node : IdRange<NodeId>{first, first + pattern.size}) {
    for (const NodeId& operand : nodes.operands(node)) {
      const auto word = narrow(&operand - words);
      if (operand >= first) {
        Check& check = checks_[pattern.first_check + word / 4];
        check.masks[word % 4] = UINT32_MAX;
        check.expected[word % 4] = operand - first;
        continue;
      }
      const auto same = std::find_if(ties_.begin() + pattern.first_tie, ties_.end(),
                                     [&](Tie tie) { return words[tie.word] == operand; });
      if (same == ties_.end()) {
        ties_.push_back({word, word});
      } else if (same->word != word) {  // The slices of a split share one word.
        ties_.push_back({word, same->word});
      }
    }
  }
  pattern.tie_count = narrow(ties_.size()) - pattern.first_tie;
}

// A pattern that the tape has only once would not repay its cutting and compiling. And different
// cells never merge, though their ops one by one might, so where a round has many patterns only
// the frequent ones become cells.
void RunFinder::drop_rare_runs() {
  constexpr std::size_t kFewPatterns = 12;
  constexpr std::uint32_t kFrequent = 16;
  const std::uint32_t least = of_round_.size() <= kFewPatterns ? 1 : kFrequent;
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
