#include <algorithm>

#include <copse/fold.h>
#include <copse/tree.h>

#include "io/parents.h"
#include "runtime/support/fail.h"

namespace copse {

using detail::fail;

namespace {

void check_parents(std::span<const Index> parents) {
  if (parents.empty()) fail("tree", "found no nodes, expected a root");
  const auto fault = detail::find_fault(parents);
  if (!fault) return;
  switch (fault->kind) {
    using Kind = detail::ParentFault::Kind;
    case Kind::out_of_range:
      fail("tree", "node {} has parent {}, expected -1 to {}", fault->node, parents[fault->node],
           parents.size() - 1);
    case Kind::second_root:
      fail("tree", "node {} is a second root, expected only one parent of -1", fault->node);
    case Kind::no_root:
      fail("tree", "there is no root (parent -1), and node {} is its own ancestor", fault->node);
    case Kind::cycle:
      fail("tree", "node {} is on a cycle, expected a path to the root", fault->node);
  }
}

}  // namespace

Tree Tree::from_parents(std::span<const Index> parents, std::vector<Node> nodes) {
  if (nodes.empty()) nodes.resize(parents.size());
  if (nodes.size() != parents.size()) {
    fail("tree", "found {} nodes for {} parents, expected one each", nodes.size(), parents.size());
  }
  check_parents(parents);

  Index root = 0;
  std::vector<std::vector<Index>> below(parents.size());
  for (Index source = 0; source < std::ssize(parents); ++source) {
    if (parents[source] == -1) {
      root = source;
    } else {
      below[parents[source]].push_back(source);
    }
  }

  Tree tree;
  fold<Index>(
      root, [&](Index source) { return std::span(below[source]); },
      [&](Index source, std::span<Index> children) {
        const Index node = tree.add(std::move(nodes[source]), children);
        tree.entries_[node].source_index = source;
        return node;
      });
  return tree;
}

Index Tree::add(Node node, std::span<const Index> children) {
  const Index index = size();
  const Index first_child = std::ssize(children_);
  try {
    for (const Index child : children) {
      if (at(child).has_parent) fail("tree", "node {} already has a parent", child);
      children_.push_back(child);
      entries_[child].has_parent = true;
    }
    entries_.push_back({std::move(node), index, first_child, std::ssize(children)});
  } catch (...) {
    // The loop sets `has_parent` as it goes, to catch a child listed twice. Undo that, so that a
    // failed call leaves the tree as it was.
    for (const Index child : std::span(children_).subspan(first_child)) {
      entries_[child].has_parent = false;
    }
    children_.resize(first_child);
    throw;
  }
  return index;
}

Index Tree::root() const {
  const Index roots = size() - std::ssize(children_);
  if (roots != 1) fail("tree", "found {} nodes without a parent, expected one root", roots);
  return size() - 1;
}

Index Tree::depth() const {
  std::vector<Index> heights(entries_.size(), 1);
  for (Index node = 0; node < size(); ++node) {
    for (const Index child : children(node)) {
      heights[node] = std::max(heights[node], heights[child] + 1);
    }
  }
  return heights.empty() ? 0 : std::ranges::max(heights);
}

bool Tree::is_binary() const {
  return std::ranges::all_of(entries_, [](const Entry& entry) {
    return entry.child_count == (entry.node.word.empty() ? 2 : 0);
  });
}

bool Tree::operator==(const Tree& other) const {
  const auto same = [](const Entry& a, const Entry& b) {
    return a.node == b.node && a.child_count == b.child_count;
  };
  return children_ == other.children_ && std::ranges::equal(entries_, other.entries_, same);
}

void Tree::reject(Index node) const {
  fail("tree", "node {} is outside a tree of {}", node, size());
}

}  // namespace copse
