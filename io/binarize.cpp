#include <optional>
#include <utility>
#include <vector>

#include <copse/fold.h>
#include <copse/tree.h>

#include "runtime/support/fail.h"

namespace copse {

namespace {

/// A node of the result. Its label may yet be replaced from above, which a `Tree` does not allow.
struct Draft {
  Tree::Node node;
  std::vector<Index> children;
};

/// Appends the drafts for `node` and returns the topmost, or nothing if it covers no word.
/// `tops` holds the same for the nodes before it.
std::optional<Index> draft_node(const Tree& tree, Index node,
                                std::span<const std::optional<Index>> tops,
                                std::vector<Draft>& drafts) {
  const auto append = [&](Draft draft) {
    drafts.push_back(std::move(draft));
    return std::ssize(drafts) - 1;
  };
  std::optional<Index> top;
  const auto join = [&](Index part) { top = top ? append({.children = {*top, part}}) : part; };

  bool word_is_due = !tree[node].word.empty();
  const auto place_word = [&] {
    if (std::exchange(word_is_due, false)) join(append({.node = {.word = tree[node].word}}));
  };
  for (const Index child : tree.children(node)) {
    if (tree.source_index(child) > tree.source_index(node)) place_word();
    if (tops[child]) join(*tops[child]);
  }
  place_word();

  if (top && !tree[node].label.empty()) drafts[*top].node.label = tree[node].label;
  return top;
}

}  // namespace

Tree binarize(const Tree& tree) {
  std::vector<Draft> drafts;
  std::vector<std::optional<Index>> tops;
  tops.reserve(tree.size());
  for (Index node = 0; node < tree.size(); ++node) {
    tops.push_back(draft_node(tree, node, tops, drafts));
  }
  const std::optional<Index> root = tops[tree.root()];
  if (!root) detail::fail("binarize", "found a tree without words, expected at least one");

  // Renumbering from the root puts the leaves in left-to-right order.
  Tree result;
  fold<Index>(
      *root, [&](Index draft) { return std::span(drafts[draft].children); },
      [&](Index draft, std::span<Index> children) {
        return result.add(std::move(drafts[draft].node), children);
      });
  return result;
}

}  // namespace copse
