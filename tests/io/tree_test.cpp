#include <vector>

#include <copse/tree.h>

#include "tests/io/tree_text.h"
#include "tests/support/errors.h"

namespace copse {

namespace {

Tree with_parents(const std::vector<Index>& parents) { return Tree::from_parents(parents); }

}  // namespace

TEST_CASE("a tree is built from the bottom up") {
  Tree tree;
  const Index good = tree.add({"good", "3"});
  const Index film = tree.add({"film", "2"});
  const Index root = tree.add({.label = "4"}, {good, film});
  CHECK(outline(tree) == "4(3:good 2:film)");
  CHECK(tree.root() == root);
  CHECK(tree.size() == 3);
  CHECK(tree.depth() == 2);
  CHECK(tree.source_index(film) == film);
  CHECK_FAILS(tree[3], "node 3 is outside a tree of 3");
  CHECK_FAILS(tree.children(-1), "node -1 is outside");
}

TEST_CASE("a refused node leaves the tree unchanged") {
  Tree tree;
  const Index a = tree.add({"a"});
  const Index b = tree.add({"b"});
  const Tree before = tree;
  CHECK_FAILS(tree.add({}, {a, a}), "node 0 already has a parent");
  CHECK_FAILS(tree.add({}, {b, 2}), "node 2 is outside");
  CHECK(tree == before);
  tree.add({}, {a, b});
  CHECK(outline(tree) == "(:a :b)");
}

TEST_CASE("only a single tree has a root") {
  Tree tree;
  CHECK_FAILS(tree.root(), "found 0 nodes without a parent");
  tree.add({"a"});
  CHECK(tree.depth() == 1);
  tree.add({"b"});
  CHECK_FAILS(tree.root(), "found 2 nodes without a parent");
}

TEST_CASE("a binary tree has words at the leaves and two children elsewhere") {
  const auto is_binary = [](const char* text) { return trees_in(text).at(0).is_binary(); };
  CHECK(is_binary("(1 a)"));
  CHECK(is_binary("(1 (1 a) (1 b))"));
  CHECK_FALSE(is_binary("(1 (1 a))"));
  CHECK_FALSE(is_binary("(1 (1 a) (1 b) (1 c))"));
  CHECK_FALSE(is_binary(R"({"children": [{"word": "a"}, {}]})"));
  CHECK_FALSE(is_binary(R"({"word": "f", "children": [{"word": "a"}, {"word": "b"}]})"));
}

TEST_CASE("trees are equal in words, labels and structure") {
  const auto trees =
      trees_in("(1 (2 a) (3 b)) (1 (2 a) (3 b)) (1 (2 a) (3 c)) (0 (2 a) (3 b)) (1 (3 (2 a)))");
  CHECK(trees.at(0) == trees.at(1));
  for (const int other : {2, 3, 4}) CHECK(trees.at(0) != trees.at(other));
}

TEST_CASE("from_parents puts children first and remembers where they came from") {
  const std::vector<Index> parents{1, -1, 3, 1};
  const Tree tree = Tree::from_parents(parents, {{"dogs"}, {"chase"}, {"red"}, {"cars"}});
  CHECK(outline(tree) == ":chase(:dogs :cars(:red))");
  std::vector<Index> sources(tree.size());
  for (Index node = 0; node < tree.size(); ++node) sources[node] = tree.source_index(node);
  CHECK(sources == std::vector<Index>{0, 2, 3, 1});
  CHECK(with_parents(parents).depth() == 3);
}

TEST_CASE("from_parents refuses what is not a tree") {
  CHECK_FAILS(with_parents({}), "found no nodes");
  CHECK_FAILS(with_parents({-1, 2}), "node 1 has parent 2, expected -1 to 1");
  CHECK_FAILS(with_parents({-1, -2}), "node 1 has parent -2");
  CHECK_FAILS(with_parents({-1, 0, -1}), "node 2 is a second root");
  CHECK_FAILS(with_parents({1, 0}), "there is no root");
  CHECK_FAILS(with_parents({-1, 1}), "node 1 is on a cycle");
  CHECK_FAILS(with_parents({-1, 2, 3, 2}), "node 2 is on a cycle");
  CHECK_FAILS(Tree::from_parents(std::vector<Index>{-1, 0}, {{"a"}}), "1 nodes for 2 parents");
}

}  // namespace copse
