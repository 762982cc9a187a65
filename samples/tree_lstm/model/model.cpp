#include "samples/tree_lstm/model/model.h"

#include <copse/profile.h>

namespace tree_lstm {

using copse::BinaryTreeLstm;
using copse::ChildSumTreeLstm;
using copse::Expr;
using copse::Graph;
using copse::LstmState;

namespace {

std::variant<BinaryTreeLstm, ChildSumTreeLstm> make_cell(copse::ParameterSet& parameters,
                                                         const Architecture& sizes) {
  if (sizes.cell == Cell::binary) return BinaryTreeLstm(parameters, sizes.embed, sizes.hidden);
  return ChildSumTreeLstm(parameters, sizes.embed, sizes.hidden);
}

}  // namespace

Model::Model(const Architecture& architecture, std::uint64_t seed)
    : architecture_(architecture),
      parameters_(seed),
      embedding_(parameters_, "embedding", architecture.words, architecture.embed),
      cell_(make_cell(parameters_, architecture)),
      classifier_(parameters_, "classifier", architecture.hidden, architecture.labels) {}

std::vector<LstmState> Model::encode(Graph& graph, const Example& example) const {
  const copse::Scope scope(graph, "cell");
  return std::visit([&](const auto& cell) { return encode_with(cell, graph, example); }, cell_);
}

// A tree lists children before their parents, so a plain loop works bottom-up at any depth.
std::vector<LstmState> Model::encode_with(const BinaryTreeLstm& cell, Graph& graph,
                                          const Example& example) const {
  std::vector<LstmState> states;
  states.reserve(example.tree.size());
  for (Index node = 0; node < example.tree.size(); ++node) {
    const auto children = example.tree.children(node);
    states.push_back(children.empty() ? cell.leaf(embed(graph, example, node).value())
                                      : cell.inner(states[children[0]], states[children[1]]));
  }
  return states;
}

std::vector<LstmState> Model::encode_with(const ChildSumTreeLstm& cell, Graph& graph,
                                          const Example& example) const {
  std::vector<LstmState> states, children;
  states.reserve(example.tree.size());
  for (Index node = 0; node < example.tree.size(); ++node) {
    children.clear();
    for (const Index child : example.tree.children(node)) children.push_back(states[child]);
    const std::optional<Expr> x = embed(graph, example, node);
    states.push_back(cell(x ? *x : graph.zeros(architecture_.embed), children));
  }
  return states;
}

std::optional<Expr> Model::embed(Graph& graph, const Example& example, Index node) const {
  const Index word = example.words[node];
  if (word == Example::kNone) return std::nullopt;
  const Expr x = embedding_(graph, word);
  annotate(x, example.tree[node].word);  // Lets the profiler show the word.
  return x;
}

Expr Model::logits(const LstmState& state, float dropout) const {
  return classifier_(copse::dropout(state.h, dropout));
}

void Model::add_losses(Graph& graph, const Example& example, float dropout,
                       std::vector<Expr>& losses) const {
  const std::vector<LstmState> states = encode(graph, example);
  const copse::Scope scope(graph, "classifier");
  for (Index node = 0; node < std::ssize(states); ++node) {
    const Index label = example.labels[node];
    if (label == Example::kNone) continue;
    losses.push_back(cross_entropy(logits(states[node], dropout), label));
  }
}

Expr Model::loss(Graph& graph, const Example& example, float dropout) const {
  std::vector<Expr> losses;
  losses.reserve(example.tree.size());
  add_losses(graph, example, dropout, losses);
  return losses.empty() ? graph.zeros({}) : sum(losses);
}

}  // namespace tree_lstm
