#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include <copse/shape.h>

namespace copse {

/// An ordered tree of words and labels. It is stored flat, with children before their parents and
/// the root last, so a loop from 0 to `size()` works bottom-up and no depth needs recursion.
class Tree {
 public:
  /// An empty string means that the node has no word, or no label.
  struct Node {
    std::string word;
    std::string label;

    bool operator==(const Node&) const = default;
  };

  /// Builds a tree from each node's parent, -1 for the root. `nodes` is empty or as long as
  /// `parents`. Siblings keep their order, but nodes are renumbered: see `source_index`.
  /// Throws on a parent out of range, a cycle, or any number of roots but one.
  static Tree from_parents(std::span<const Index> parents, std::vector<Node> nodes = {});

  /// Appends a node above `children` and returns its index. Throws, leaving the tree unchanged,
  /// if a child does not exist or already has a parent.
  Index add(Node node, std::span<const Index> children = {});
  Index add(Node node, std::initializer_list<Index> children) {
    return add(std::move(node), std::span(children.begin(), children.size()));
  }

  Index size() const { return std::ssize(entries_); }
  /// The last node. Throws unless it is the only one without a parent.
  Index root() const;

  /// These throw when `node` is out of range. References and spans last until the next `add`.
  const Node& operator[](Index node) const { return at(node).node; }
  std::span<const Index> children(Index node) const {
    const Entry& entry = at(node);
    return std::span(children_).subspan(entry.first_child, entry.child_count);
  }
  /// The node's position in the array given to `from_parents`, which for CoNLL-U is word order.
  /// For a node made by `add` it is the node's own index.
  Index source_index(Index node) const { return at(node).source_index; }

  /// The number of nodes on the longest path down: 1 for a lone root. Takes linear time.
  Index depth() const;
  /// Whether every leaf has a word, and every other node has two children and no word.
  bool is_binary() const;

  /// Compares words, labels and children, node by node. Source indices do not count.
  bool operator==(const Tree& other) const;

 private:
  struct Entry {
    Node node;
    Index source_index = 0;
    Index first_child = 0;  // in `children_`
    Index child_count = 0;
    bool has_parent = false;
  };

  const Entry& at(Index node) const {
    if (node < 0 || node >= size()) reject(node);
    return entries_[node];
  }
  [[noreturn]] void reject(Index node) const;

  std::vector<Entry> entries_;
  std::vector<Index> children_;
};

/// Returns a tree with the same words that satisfies `is_binary()`. From the bottom up:
///  1. Subtrees without a word are dropped. Throws if that leaves nothing.
///  2. A node's own word becomes an unlabelled leaf among its children, placed by `source_index`:
///     in sentence order for CoNLL-U, and last in a tree built by `add`.
///  3. These parts fold from the left under unlabelled nodes: `a b c` becomes `((a b) c)`.
///  4. The topmost part takes the node's label, if it has one. A unary chain thus collapses into
///     one node with the highest label in the chain.
Tree binarize(const Tree& tree);

}  // namespace copse
