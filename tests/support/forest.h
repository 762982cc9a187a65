#pragma once

#include <random>
#include <string>
#include <vector>

#include <copse/copse.h>

namespace copse {

/// A tree of numbered words, with children before their parents.
struct TestNode {
  Index word;
  std::vector<std::size_t> children;
};
using TestTree = std::vector<TestNode>;

/// A binary tree that joins random neighbours. Its words are below `words`.
inline TestTree random_binary_tree(std::size_t leaves, Index words, std::mt19937& random) {
  TestTree tree;
  std::vector<std::size_t> open;
  while (tree.size() < leaves) {
    open.push_back(tree.size());
    tree.push_back({static_cast<Index>(random() % words), {}});
  }
  while (open.size() > 1) {
    const std::size_t i = random() % (open.size() - 1);
    tree.push_back({0, {open[i], open[i + 1]}});
    open[i] = tree.size() - 1;
    open.erase(open.begin() + static_cast<std::ptrdiff_t>(i) + 1);
  }
  return tree;
}

/// Trees of 1 to 20 leaves.
inline std::vector<TestTree> random_forest(std::size_t count, Index words, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::vector<TestTree> forest;
  while (forest.size() < count) {
    forest.push_back(random_binary_tree(1 + random() % 20, words, random));
  }
  return forest;
}

/// The number of nodes on the longest path of any tree.
inline Index levels_of(std::span<const TestTree> forest) {
  Index most = 0;
  for (const TestTree& tree : forest) {
    std::vector<Index> levels;
    for (const TestNode& node : tree) {
      Index below = 0;
      for (const std::size_t child : node.children) below = std::max(below, levels[child]);
      most = std::max(most, levels.emplace_back(below + 1));
    }
  }
  return most;
}

/// A binary tree-LSTM that classifies every node.
struct TestModel {
  static constexpr Index kWords = 1000;
  static constexpr Index kLabels = 5;

  explicit TestModel(Index width, std::uint64_t seed = 0)
      : parameters(seed),
        embedding(parameters, "embedding", kWords, width, init::uniform(1)),
        cell(parameters, width, width),
        classifier(parameters, "classifier", width, kLabels) {}

  std::vector<Expr> logits(Graph& graph, const TestTree& tree, float dropout_rate = 0) const {
    std::vector<LstmState> states;
    std::vector<Expr> result;
    for (const auto& [word, children] : tree) {
      states.push_back(children.empty() ? cell.leaf(embedding(graph, word))
                                        : cell.inner(states[children[0]], states[children[1]]));
      result.push_back(classifier(dropout(states.back().h, dropout_rate)));
    }
    return result;
  }

  std::vector<Expr> roots(Graph& graph, std::span<const TestTree> forest) const {
    std::vector<Expr> result;
    for (const TestTree& tree : forest) result.push_back(logits(graph, tree).back());
    return result;
  }

  Expr loss(Graph& graph, std::span<const TestTree> forest, float dropout_rate = 0) const {
    std::vector<Expr> losses;
    for (std::uint32_t sample = 0; sample < forest.size(); ++sample) {
      graph.begin_sample(sample);
      const TestTree& tree = forest[sample];
      const std::vector<Expr> scores = logits(graph, tree, dropout_rate);
      for (std::size_t i = 0; i < tree.size(); ++i) {
        losses.push_back(cross_entropy(scores[i], tree[i].word % kLabels));
      }
    }
    return mean(losses);
  }

  ParameterSet parameters;
  Embedding embedding;
  BinaryTreeLstm cell;
  Linear classifier;
};

}  // namespace copse
