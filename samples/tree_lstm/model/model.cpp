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

std::span<const LstmState> Model::encode(Graph& graph, const Example& example) {
  const copse::Scope scope(graph, "cell");
  states_.clear();
  // Children come before their parents, so a plain loop works bottom-up at any depth.
  for (Index node = 0; node < example.tree.size(); ++node) {
    const auto apply = [&](const auto& cell) {
      return step(cell, input(graph, example, node), example.tree.children(node));
    };
    states_.push_back(std::visit(apply, cell_));
  }
  return states_;
}

std::optional<Expr> Model::input(Graph& graph, const Example& example, Index node) const {
  const Index word = example.words[node];
  if (word == Example::kNone) {
    if (architecture_.cell == Cell::binary) return std::nullopt;
    return graph.zeros(architecture_.embed);
  }
  const Expr x = embedding_(graph, word);
  annotate(x, example.tree[node].word);
  return x;
}

LstmState Model::step(const BinaryTreeLstm& cell, std::optional<Expr> x,
                      std::span<const Index> children) {
  if (children.empty()) return cell.leaf(x.value());
  return cell.inner(states_[children[0]], states_[children[1]]);
}

LstmState Model::step(const ChildSumTreeLstm& cell, std::optional<Expr> x,
                      std::span<const Index> children) {
  child_states_.clear();
  for (const Index child : children) child_states_.push_back(states_[child]);
  return cell(x.value(), child_states_);
}

Expr Model::logits(const LstmState& state, float dropout) const {
  return classifier_(copse::dropout(state.h, dropout));
}

void Model::add_losses(Graph& graph, const Example& example, float dropout,
                       std::vector<Expr>& losses) {
  const std::span<const LstmState> states = encode(graph, example);
  const copse::Scope scope(graph, "classifier");
  for (Index node = 0; node < std::ssize(states); ++node) {
    const Index label = example.labels[node];
    if (label == Example::kNone) continue;
    losses.push_back(cross_entropy(logits(states[node], dropout), label));
  }
}

}  // namespace tree_lstm
