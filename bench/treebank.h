#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace bench {

/// A leaf has a word, and any other node has two children. What is missing is -1.
struct Node {
  int word;
  int label;
  int left;
  int right;
  int leaves;  ///< The number of leaves that this node spans.
  bool is_root;

  bool is_leaf() const { return word >= 0; }
};

/// In post-order, so the leaves are in the order of the sentence and the root is last.
using Tree = std::vector<Node>;

struct Treebank {
  std::vector<std::string> spellings;  ///< The text of each word, by its index.
  int labels;                          ///< The number of classes.
  std::vector<Tree> trees;
};

/// Reads at most `limit` trees from a file of integers, as `driver/trees.py` writes it.
Treebank read_treebank(const std::filesystem::path& path, int limit);

}  // namespace bench
