#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "runtime/support/fail.h"
#include "scheduler/profile/finished_round.h"
#include "scheduler/profile/trace_log.h"

namespace copse::detail {
namespace {

constexpr std::size_t kMostDrawnNodes = 80, kMostDrawnInstructions = 40, kMostProducts = 200,
                      kMostTrees = 3;
constexpr std::uint32_t kMostTreeNodes = 30, kMostSearchedNodes = 8192;
constexpr std::size_t kLongestName = 40;

std::string describe(const Tape& tape, const char* op, ParameterId parameter) {
  if (parameter == kNone) return op;
  return fmt::format("{} {}", op, shortened(tape.parameters[parameter].state->name, kLongestName));
}

std::string describe(const FinishedRound& round, ValueId id) {
  const Instruction& instruction = round.code[id];
  const char* op =
      instruction.attributes.cell != nullptr ? "cell" : round.written_op(instruction).name;
  return (round.goes_back(id) ? "gradient of " : "") +
         describe(round.tape, op, instruction.parameter);
}

class SnapshotBuilder {
 public:
  SnapshotBuilder(const FinishedRound& round, Snapshot& snapshot)
      : round_(round), snapshot_(snapshot) {
    for (const StepId id : round_.plan.steps.ids()) {
      for (const Placement& placement : round_.plan.placements_of(round_.plan.steps[id])) {
        step_of_[placement.value] = id;
      }
    }
    find_parents();
  }

  void list_nodes() {
    std::map<NodeId, std::uint32_t> drawn;
    for (std::uint32_t i = 0; i < links_.size() && snapshot_.recorded.size() < kMostDrawnNodes;
         ++i) {
      const NodeId node = live_.node(i);
      const Signature& signature = round_.tape.signature_of(node);
      std::vector<std::uint32_t> inputs = drawn_among(live_[i].operands(), drawn);
      if (signature.op == Op::slice) {  // It is drawn as what it is cut from.
        if (!inputs.empty()) drawn[node] = inputs.front();
        continue;
      }
      const char* op = live_[i].is_cell() ? info(Op::cell).name : round_.tape.written_op(node);
      std::string text = describe(round_.tape, op, signature.parameter);
      text += fmt::format("\n{} {}", round_.tape.shape_of(node), links_[i].text);
      drawn[node] = narrow(snapshot_.recorded.size());
      live_.for_outputs(live_[i],
                        [&](NodeId output, std::uint32_t) { drawn[output] = drawn[node]; });
      snapshot_.recorded.push_back({text,
                                    is_view(signature.op) ? kNone : round_.buckets.owner(node),
                                    inputs, step_of(node)});
    }
  }

  void list_instructions() {
    std::map<ValueId, std::uint32_t> drawn;
    for (const Placement& placement : round_.plan.placements) {
      if (snapshot_.rewritten.size() == kMostDrawnInstructions) break;
      const Instruction& instruction = round_.code[placement.value];
      std::vector<ValueId> sources;
      for (const Read& read : round_.code.reads(placement.value)) sources.push_back(read.value);
      const std::string op = describe(round_, placement.value);
      snapshot_.rewritten.push_back({fmt::format("{}\n{} rows", op, instruction.rows),
                                     instruction.origin.bucket, drawn_among(sources, drawn),
                                     step_of_[placement.value]});
      drawn[placement.value] = narrow(snapshot_.rewritten.size() - 1);
    }
  }

  void list_products() {
    std::map<ValueId, std::uint32_t> depths;
    std::set<StepId> listed;
    for (const auto& [value, step] : step_of_) {
      if (round_.goes_back(value)) break;
      const Instruction& instruction = round_.code[value];
      std::uint32_t depth = 0;
      for (const Read& read : round_.code.reads(value)) depth = std::max(depth, depths[read.value]);
      depths[value] = depth + (is_heavy(instruction.op) ? 1 : 0);
      if (!is_heavy(instruction.op) || !listed.insert(step).second) continue;
      snapshot_.products.push_back({step, depth + 1, instruction.rows, describe(round_, value)});
    }
    std::ranges::stable_sort(snapshot_.products, {}, &Snapshot::Product::depth);
    snapshot_.product_count = snapshot_.products.size();
    snapshot_.products.resize(std::min(snapshot_.product_count, kMostProducts));
  }

  // Giving each product one parent turns any graph into trees. For a recursive model they are the
  // samples' own, since a node's parent has a longer path ahead than its classifier or its
  // grandparent.
  void list_trees() {
    std::vector<std::uint32_t> roots;
    for (const Link& link : links_) {
      if (link.parent == kNone) continue;
      Link& parent = links_[link.parent];
      parent.size += link.size;
      if (link.size == 0 && parent.text.empty()) parent.text = link.text;
    }
    for (std::uint32_t i = 0; i < links_.size(); ++i) {
      const Link& link = links_[i];
      const bool is_top = link.parent == kNone || links_[link.parent].size > kMostTreeNodes;
      if (is_top && link.size > 1 && link.size <= kMostTreeNodes) roots.push_back(i);
    }
    const auto merit = [&](std::uint32_t i) {
      return std::pair(links_[i].parent == kNone && links_[i].size > 4, links_[i].size);
    };
    std::ranges::stable_sort(roots, std::greater(), merit);
    roots.resize(std::min(roots.size(), kMostTrees));
    for (const std::uint32_t root : roots) copy_tree(root);
  }

 private:
  /// Where one of the round's first nodes hangs in the trees that are drawn.
  struct Link {
    std::uint32_t parent = kNone;  ///< The position of a heavy node.
    std::uint32_t height = 0;      ///< The heavy nodes on the longest path from it.
    std::uint32_t size = 0;        ///< The heavy nodes of its tree, if it is heavy itself.
    std::string_view text;
  };

  /// The positions in the picture of those of `ids` that are in it.
  static std::vector<std::uint32_t> drawn_among(const auto& ids, const auto& drawn) {
    std::vector<std::uint32_t> positions;
    for (const auto id : ids) {
      if (const auto found = drawn.find(id); found != drawn.end()) {
        positions.push_back(found->second);
      }
    }
    return positions;
  }

  /// The step that computes a node, or for a call of a cell, its result.
  StepId step_of(NodeId node) const {
    if (round_.tape.rows_of(node) == 0) return kNone;
    const auto found = step_of_.find(round_.graph.place(node).value);
    return found == step_of_.end() ? kNone : found->second;
  }

  void find_parents() {
    links_.resize(std::min(live_.size(), kMostSearchedNodes));
    for (const auto& [node, text] : round_.tape.provenance.annotations()) {
      if (const std::uint32_t i = live_.position(node); i < links_.size()) links_[i].text = text;
    }
    for (auto i = narrow(links_.size()); i-- > 0;) {
      Link& link = links_[i];
      link.size = is_heavy(round_.tape.signatures[live_.signature(i)].op) ? 1 : 0;
      link.height += link.size;
      live_.for_operands(i, [&](std::uint32_t operand) {
        if (link.height < links_[operand].height) return;
        links_[operand].parent = link.size > 0 ? i : link.parent;
        links_[operand].height = link.height;
      });
    }
  }

  void copy_tree(std::uint32_t root) {
    std::vector<Snapshot::TreeNode>& tree = snapshot_.trees.emplace_back();
    std::map<std::uint32_t, std::uint32_t> positions;
    for (std::uint32_t i = root + 1; i-- > 0 && tree.size() < links_[root].size;) {
      const Link& link = links_[i];
      const auto parent = positions.find(link.parent);
      if (link.size == 0 || (i != root && parent == positions.end())) continue;
      tree.push_back(
          {i == root ? kNone : parent->second, step_of(live_.node(i)), std::string(link.text)});
      positions[i] = narrow(tree.size() - 1);
    }
  }

  const FinishedRound& round_;
  const LiveNodes& live_ = round_.nodes;
  Snapshot& snapshot_;
  std::map<ValueId, StepId> step_of_;
  std::vector<Link> links_;
};

}  // namespace

Snapshot::Snapshot(const FinishedRound& round)
    : node_count(round.nodes.size()), instruction_count(round.plan.placements.size()) {
  SnapshotBuilder builder(round, *this);
  builder.list_nodes();
  builder.list_instructions();
  builder.list_products();
  builder.list_trees();
}

}  // namespace copse::detail
