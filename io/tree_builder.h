#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <copse/tree.h>

namespace copse::detail {

/// Builds a tree from the top down, in the order that nested text gives it.
class TreeBuilder {
 public:
  /// The number of open nodes.
  std::size_t depth() const { return open_.size(); }
  /// The innermost open node, and the number of children it has so far.
  Tree::Node& node() { return open_.back().node; }
  std::size_t child_count() const { return closed_.size() - open_.back().first_child; }

  void open() { open_.push_back({.first_child = closed_.size()}); }

  void close() {
    const std::size_t first = open_.back().first_child;
    const Index index = tree_.add(std::move(node()), std::span(closed_).subspan(first));
    open_.pop_back();
    closed_.resize(first);
    closed_.push_back(index);
  }

  /// Drops the innermost open node, which has no children.
  void discard() { open_.pop_back(); }

  /// The tree of the closed nodes.
  Tree finish() { return std::move(tree_); }

 private:
  struct OpenNode {
    Tree::Node node;
    std::size_t first_child;  // in `closed_`
  };

  Tree tree_;
  std::vector<OpenNode> open_;
  std::vector<Index> closed_;  // the nodes whose parent is still open
};

}  // namespace copse::detail
