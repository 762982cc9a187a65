#include "scheduler/batching/work_graph.h"

#include <algorithm>

#include "ops/op.h"

namespace copse::detail {

std::size_t WorkGraph::extend(std::span<const NodeId> outputs) {
  const NodeList& recorded = tape_.nodes();
  const auto signatures = tape_.signatures();
  source_of_.resize(recorded.size(), {kNone, 0});
  const NodeId end = outputs.empty() ? 0 : std::ranges::max(outputs) + 1;

  std::size_t repeats = 0;
  for (NodeId id = mark_ancestors(outputs, end); id < end; ++id) {
    if (source_of_[id].node != kWanted) continue;
    const Signature& signature = signatures[recorded[id].signature];
    const auto operands = recorded.operands(id);
    if (signature.op == Op::slice && options_.fusion) {
      const Source whole = source_of_[operands.front()];
      source_of_[id] = {whole.node, whole.column + signature.offset};
      continue;
    }

    const WorkNode node{recorded[id].signature, id, narrow(operands_.size()),
                        narrow(operands.size())};
    WorkId latest = 0;
    for (const NodeId operand : operands) {
      operands_.push_back(source_of_[operand]);
      latest = std::max(latest, source_of_[operand].node);
    }
    WorkId found = size();
    if (options_.dedup) {
      const OpInfo& op = info(signature.op);
      chains_.emplace_back();
      if (op.purity == Purity::pure) {
        found = operands.empty() ? find_or_hash(node, op.data_words)
                                 : find_or_chain(node, latest, op.data_words);
      }
    }
    if (found == size()) {
      nodes_.push_back(node);
    } else {
      operands_.resize(node.first_operand);
      chains_.pop_back();
      ++repeats;
    }
    source_of_[id] = {found, 0};
  }
  return repeats;
}

// Returns the first node that it marks. Counting what is pending ends the sweep there, so a short
// round on a long tape stays cheap.
NodeId WorkGraph::mark_ancestors(std::span<const NodeId> outputs, NodeId end) {
  std::size_t pending = 0;
  const auto want = [&](NodeId id) {
    WorkId& node = source_of_[id].node;
    const WorkId fresh = node == kNone ? 1 : 0;
    node -= fresh * (kNone - kWanted);
    pending += fresh;
  };
  for (const NodeId output : outputs) want(output);
  NodeId id = end;
  while (pending > 0) {
    if (source_of_[--id].node != kWanted) continue;
    --pending;
    for (const NodeId operand : tape_.nodes().operands(id)) want(operand);
  }
  return id;
}

inline WorkId WorkGraph::find_or_chain(const WorkNode& node, WorkId latest,
                                       std::size_t data_words) {
  WorkId& first = chains_[latest].first_user;
  int length = 0;
  for (WorkId user = first; user != kNone; user = chains_[user].next, ++length) {
    if (identical(node, nodes_[user], data_words)) return user;
  }
  if (length == kLongestChain) return find_or_hash(node, data_words);
  chains_.back().next = first;
  return first = size();
}

WorkId WorkGraph::find_or_hash(const WorkNode& node, std::size_t data_words) {
  std::uint64_t hash = WordHash::mix(0, node.signature);
  for (const Source& operand : std::span(operands_).subspan(node.first_operand)) {
    hash = WordHash::mix(hash, pack_words(operand.column, operand.node));
  }
  for (const std::uint32_t word : std::span(tape_.nodes().data(node.recorded), data_words)) {
    hash = WordHash::mix(hash, word);
  }
  WorkId& first = hashed_chains_.try_emplace(hash, kNone).first.value();
  for (WorkId other = first; other != kNone; other = chains_[other].next) {
    if (identical(node, nodes_[other], data_words)) return other;
  }
  chains_.back().next = first;
  return first = size();
}

inline bool WorkGraph::identical(const WorkNode& a, const WorkNode& b,
                                 std::size_t data_words) const {
  if (a.signature != b.signature || a.operand_count != b.operand_count) return false;
  for (std::uint32_t i = 0; i < a.operand_count; ++i) {
    if (operands_[a.first_operand + i] != operands_[b.first_operand + i]) return false;
  }
  const NodeList& recorded = tape_.nodes();
  for (std::size_t i = 0; i < data_words; ++i) {
    if (recorded.data(a.recorded)[i] != recorded.data(b.recorded)[i]) return false;
  }
  return true;
}

void WorkGraph::truncate(WorkId size) {
  const auto unchain = [&](WorkId& first) {
    while (first != kNone && first >= size) first = chains_[first].next;
  };
  for (Chain& chain : chains_) unchain(chain.first_user);
  for (auto entry = hashed_chains_.begin(); entry != hashed_chains_.end(); ++entry) {
    unchain(entry.value());
  }
  for (Source& source : source_of_) {
    if (source.node >= size) source.node = kNone;
  }
  if (options_.dedup) chains_.resize(size);
  nodes_.resize(size);
  operands_.resize(size == 0 ? 0 : nodes_.back().first_operand + nodes_.back().operand_count);
}

void WorkGraph::clear() {
  source_of_.clear();
  nodes_.clear();
  operands_.clear();
  chains_.clear();
  recycle(hashed_chains_);
}

}  // namespace copse::detail
