#pragma once

#include <span>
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

/// The work that each example takes, for sharing a batch among threads.
inline std::vector<Index> node_counts(std::span<const Example> examples) {
  std::vector<Index> counts;
  counts.reserve(examples.size());
  for (const Example& example : examples) counts.push_back(example.tree.size());
  return counts;
}

}  // namespace tree_lstm
