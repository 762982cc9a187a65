#pragma once

#include <vector>

#include <copse/tree.h>

namespace tree_lstm {

using copse::Index;

/// The model's input: a tree, with the index of each node's word and label.
struct Example {
  static constexpr Index kNone = -1;  ///< For a node without a word, or without a label.

  copse::Tree tree;
  std::vector<Index> words;
  std::vector<Index> labels;
};

}  // namespace tree_lstm
