#include <optional>
#include <utility>
#include <vector>

#include <copse/fold.h>
#include <copse/tree.h>

#include "runtime/support/fail.h"

namespace copse {

namespace {

/// A node of the result, kept outside a `Tree` because those are immutable: when a unary chain
/// collapses, an ancestor's label replaces this node's.
struct MutableNode {
  Tree::Node node;
  std::vector<Index> children;
};

/// Appends the binary subtree for `node` and returns its root, or nothing if it covers no word.
/// `subtrees` holds that result for each earlier node.
std::optional<Index> binarize_node(const Tree& tree, Index node,
                                   std::span<const std::optional<Index>> subtrees,
                                   std::vector<MutableNode>& nodes) {
  const auto append = [&](MutableNode added) {
    nodes.push_back(std::move(added));
    return std::ssize(nodes) - 1;
  };
  std::optional<Index> top;
  const auto join = [&](Index part) { top = top ? append({.children = {*top, part}}) : part; };

  bool word_is_pending = !tree[node].word.empty();
  const auto place_word = [&] {
    if (std::exchange(word_is_pending, false)) join(append({.node = {.word = tree[node].word}}));
  };
  for (const Index child : tree.children(node)) {
    if (tree.source_index(child) > tree.source_index(node)) place_word();
    if (subtrees[child]) join(*subtrees[child]);
  }
  place_word();

  if (top && !tree[node].label.empty()) nodes[*top].node.label = tree[node].label;
  return top;
}

}  // namespace

Tree binarize(const Tree& tree) {
  std::vector<MutableNode> nodes;
  std::vector<std::optional<Index>> subtrees;
  subtrees.reserve(tree.size());
  for (Index node = 0; node < tree.size(); ++node) {
    subtrees.push_back(binarize_node(tree, node, subtrees, nodes));
  }
  const std::optional<Index> root = subtrees[tree.root()];
  if (!root) detail::fail("binarize", "found a tree without words, expected at least one");

  // Renumbering from the root puts the leaves in left-to-right order.
  Tree result;
  fold<Index>(
      *root, [&](Index index) { return std::span(nodes[index].children); },
      [&](Index index, std::span<Index> children) {
        return result.add(std::move(nodes[index].node), children);
      });
  return result;
}

}  // namespace copse
