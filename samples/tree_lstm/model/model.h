#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include <copse/layers.h>
#include <copse/tree_lstm.h>

#include "samples/tree_lstm/model/example.h"

namespace tree_lstm {

enum class Cell { binary, child_sum };

struct Architecture {
  Cell cell;
  Index words;   ///< The size of the vocabulary.
  Index labels;  ///< The number of classes.
  Index embed;   ///< The width of a word's embedding.
  Index hidden;  ///< The width of a node's state.
};

/// The classifier of Tai, Socher and Manning (2015). It is written for one tree and only records
/// operations: the trees recorded in one graph run as one batch.
///
/// Any number of threads may share a const model, each with a graph of its own. A backward pass or
/// an optimizer's step writes to the parameters, and so must not overlap with any other use.
class Model {
 public:
  Model(const Architecture& architecture, std::uint64_t seed);

  /// The state of every node, so the root's is last. The binary cell needs a binary tree.
  std::vector<copse::LstmState> encode(copse::Graph& graph, const Example& example) const;
  /// The score of each label, for the node that has this state.
  copse::Expr logits(const copse::LstmState& state, float dropout = 0) const;
  /// Appends the cross-entropy of every labelled node.
  void add_losses(copse::Graph& graph, const Example& example, float dropout,
                  std::vector<copse::Expr>& losses) const;
  /// Their sum.
  copse::Expr loss(copse::Graph& graph, const Example& example, float dropout = 0) const;

  const Architecture& architecture() const { return architecture_; }
  const copse::ParameterSet& parameters() const { return parameters_; }
  copse::ParameterSet& parameters() { return parameters_; }
  copse::Parameter& embeddings() { return embedding_.weight; }

 private:
  std::vector<copse::LstmState> encode_with(const copse::BinaryTreeLstm& cell, copse::Graph& graph,
                                            const Example& example) const;
  std::vector<copse::LstmState> encode_with(const copse::ChildSumTreeLstm& cell,
                                            copse::Graph& graph, const Example& example) const;
  /// The embedding of a node's word, if it has one.
  std::optional<copse::Expr> embed(copse::Graph& graph, const Example& example, Index node) const;

  Architecture architecture_;
  copse::ParameterSet parameters_;
  copse::Embedding embedding_;
  std::variant<copse::BinaryTreeLstm, copse::ChildSumTreeLstm> cell_;
  copse::Linear classifier_;
};

}  // namespace tree_lstm
