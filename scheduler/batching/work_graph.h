#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <copse/executor.h>

#include "runtime/tape.h"

namespace copse::detail {

/// Names a node of a `WorkGraph`.
using WorkId = std::uint32_t;

/// Where a recorded value is: in the value of `node`, from `column` on.
struct Source {
  WorkId node;
  std::uint32_t column;

  bool operator==(const Source&) const = default;
};

/// The nodes of a tape that evaluations have needed, in topological order. With `dedup`, identical
/// nodes are one. With `fusion`, a slice is no node but a `Source` within its operand.
class WorkGraph {
 public:
  WorkGraph(const Tape& tape, const ExecutorOptions& options) : tape_(tape), options_(options) {}

  /// Appends what `outputs` need and is not here yet. Returns how many repeats it left out.
  std::size_t extend(std::span<const NodeId> outputs);
  /// Forgets the nodes from `size` on.
  void truncate(WorkId size);
  void clear();

  bool contains(NodeId recorded) const {
    return recorded < source_of_.size() && source_of_[recorded].node < size();
  }
  Source source_of(NodeId recorded) const { return source_of_[recorded]; }

  const Tape& tape() const { return tape_; }
  WorkId size() const { return narrow(nodes_.size()); }
  SignatureId signature(WorkId id) const { return nodes_[id].signature; }
  /// The first recorded node that it stands for.
  NodeId recorded(WorkId id) const { return nodes_[id].recorded; }
  std::span<const Source> operands(WorkId id) const {
    return {operands_.data() + nodes_[id].first_operand, nodes_[id].operand_count};
  }

 private:
  struct WorkNode {
    SignatureId signature;
    NodeId recorded;
    std::uint32_t first_operand, operand_count;
  };
  /// A node's repeats have its operands, so it is chained to the latest of those, where they will
  /// look. That is far cheaper than hashing, which is left for nodes with no room in any chain.
  struct Chain {
    WorkId first_user = kNone;
    WorkId next = kNone;
  };

  static constexpr WorkId kWanted = kNone - 1;
  static constexpr int kLongestChain = 8;

  NodeId mark_ancestors(std::span<const NodeId> outputs, NodeId end);
  WorkId find_or_chain(const WorkNode& node, WorkId latest, std::size_t data_words);
  WorkId find_or_hash(const WorkNode& node, std::size_t data_words);
  bool identical(const WorkNode& a, const WorkNode& b, std::size_t data_words) const;

  const Tape& tape_;
  const ExecutorOptions& options_;
  std::vector<Source> source_of_;  // Per recorded node.
  std::vector<WorkNode> nodes_;
  std::vector<Source> operands_;
  std::vector<Chain> chains_;
  FlatMap<std::uint64_t, WorkId> hashed_chains_;
};

/// The nodes of a work graph that one evaluation has added.
struct Round {
  const WorkGraph& graph;
  WorkId first;

  /// Within a round, nodes count from 0.
  std::uint32_t size() const { return graph.size() - first; }
  SignatureId signature(std::uint32_t i) const { return graph.signature(first + i); }
  std::span<const Signature> signatures() const { return graph.tape().signatures(); }

  /// Calls `visit` with each operand of node `i` that is in this round.
  template <class Visit>
  void for_operands(std::uint32_t i, const Visit& visit) const {
    for (const Source& operand : graph.operands(first + i)) {
      if (operand.node >= first) visit(operand.node - first);
    }
  }
};

}  // namespace copse::detail
