#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include <copse/layers.h>
#include <copse/tree.h>
#include <copse/tree_lstm.h>

namespace tree_lstm {

using copse::Index;

/// A tree, with the index of each node's word and label.
struct Example {
  static constexpr Index kNone = -1;  ///< For a node without a word, or without a label.

  copse::Tree tree;
  std::vector<Index> words;
  std::vector<Index> labels;
};

enum class Cell { binary, child_sum };

struct Architecture {
  Cell cell;
  Index words;
  Index labels;
  Index embed;
  Index hidden;
};

/// The classifier of Tai, Socher and Manning (2015). It is written for one tree and only records
/// operations: the trees recorded in one graph run as one batch.
class Model {
 public:
  Model(const Architecture& architecture, std::uint64_t seed);

  /// The state of every node, valid until the next call. The binary cell needs a binary tree.
  std::span<const copse::LstmState> encode(copse::Graph& graph, const Example& example);
  copse::Expr logits(const copse::LstmState& state, float dropout = 0) const;
  /// Appends the cross-entropy of every labelled node.
  void add_losses(copse::Graph& graph, const Example& example, float dropout,
                  std::vector<copse::Expr>& losses);

  const Architecture& architecture() const { return architecture_; }
  copse::ParameterSet& parameters() { return parameters_; }
  copse::Parameter& embeddings() { return embedding_.weight; }

 private:
  /// The binary cell takes none at an inner node.
  std::optional<copse::Expr> input(copse::Graph& graph, const Example& example, Index node) const;
  copse::LstmState step(const copse::BinaryTreeLstm& cell, std::optional<copse::Expr> x,
                        std::span<const Index> children);
  copse::LstmState step(const copse::ChildSumTreeLstm& cell, std::optional<copse::Expr> x,
                        std::span<const Index> children);

  Architecture architecture_;
  copse::ParameterSet parameters_;
  copse::Embedding embedding_;
  std::variant<copse::BinaryTreeLstm, copse::ChildSumTreeLstm> cell_;
  copse::Linear classifier_;

  // Kept from tree to tree, so that recording allocates nothing.
  std::vector<copse::LstmState> states_;
  std::vector<copse::LstmState> child_states_;
};

}  // namespace tree_lstm
