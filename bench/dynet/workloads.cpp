#include "bench/dynet/workloads.h"

#include <stdexcept>
#include <string>
#include <vector>

namespace bench::dynet_peer {

namespace {

using dynet::ComputationGraph;

LstmState lstm_leaf(const Gates<3>& gates, const Expression& x) {
  const auto [i, o, u] = gates(x);
  return lstm_output(o, cmult(logistic(i), tanh(u)));
}

/// `gates` are (i, o, u, f_l, f_r).
LstmState lstm_inner(const std::array<Expression, 5>& gates, const LstmState& left,
                     const LstmState& right) {
  const auto& [i, o, u, f_left, f_right] = gates;
  return lstm_output(o, dynet::sum({cmult(logistic(i), tanh(u)), cmult(logistic(f_left), left.c),
                                    cmult(logistic(f_right), right.c)}));
}

template <class Cell>
class TreeModel final : public Workload {
 public:
  TreeModel(Weights& weights, const Sizes& sizes)
      : embedding_(weights.add_table("embedding", sizes.words, vector_of(sizes.embed))),
        cell_(weights, sizes) {}

  void record(ComputationGraph& graph, const Tree& tree, Classifier& classifier) override {
    states_.clear();
    for (const Node& node : tree) {
      states_.push_back(node.is_leaf()
                            ? cell_.leaf(node, lookup(graph, embedding_, node.word))
                            : cell_.inner(node, states_[node.left], states_[node.right]));
      classifier.add(states_.back().h, node.label);
    }
  }

 private:
  dynet::LookupParameter embedding_;
  Cell cell_;
  std::vector<typename Cell::State> states_;
};

class BinaryCell {
 public:
  using State = LstmState;

  BinaryCell(Weights& weights, const Sizes& sizes)
      : leaf_(weights, "leaf", sizes.embed, sizes.hidden),
        inner_(weights, "inner", 2 * sizes.hidden, sizes.hidden, sizes.hidden) {}

  State leaf(const Node&, const Expression& x) const { return lstm_leaf(leaf_, x); }
  State inner(const Node&, const State& left, const State& right) const {
    return lstm_inner(inner_(left.h, right.h), left, right);
  }

 private:
  Gates<3> leaf_;
  Gates<5> inner_;
};

/// Leaves have no children and inner nodes no word, so it skips those products.
class ChildSumCell {
 public:
  using State = LstmState;

  ChildSumCell(Weights& weights, const Sizes& sizes)
      : ChildSumCell(weights, sizes.hidden, initial_weight("input", 4 * sizes.hidden, sizes.embed),
                     initial_bias("input", 4 * sizes.hidden)) {}

  State leaf(const Node&, const Expression& x) const { return lstm_leaf(input_, x); }
  State inner(const Node&, const State& left, const State& right) const {
    const auto [i, o, u] = children_(left.h + right.h);
    return lstm_inner({i, o, u, forget_(left.h)[0], forget_(right.h)[0]}, left, right);
  }

 private:
  ChildSumCell(Weights& weights, int hidden, const Matrix& input, const Matrix& bias)
      : input_(weights, take_rows(input, 0, 3 * hidden), take_rows(bias, 0, 3 * hidden)),
        children_(weights, initial_weight("children", 3 * hidden, hidden), input_.biases()),
        forget_(weights, initial_weight("forget", hidden, hidden),
                take_rows(bias, 3 * hidden, hidden)) {}

  Gates<3> input_;
  Gates<3> children_;
  Gates<1> forget_;
};

class TwoKindsCell {
 public:
  using State = LstmState;

  TwoKindsCell(Weights& weights, const Sizes& sizes)
      : leaf_(weights, "leaf", sizes.embed, sizes.hidden),
        even_(weights, "even", 2 * sizes.hidden, sizes.hidden, sizes.hidden),
        odd_(weights, "odd", 2 * sizes.hidden, sizes.hidden, sizes.hidden) {}

  State leaf(const Node&, const Expression& x) const { return lstm_leaf(leaf_, x); }
  State inner(const Node& node, const State& left, const State& right) const {
    const Gates<5>& gates = node.leaves % 2 == 0 ? even_ : odd_;
    return lstm_inner(gates(left.h, right.h), left, right);
  }

 private:
  Gates<3> leaf_;
  Gates<5> even_;
  Gates<5> odd_;
};

/// The layers `names`, one above another.
template <int Count>
Gates<Count> stack(Weights& weights, const std::array<std::string, Count>& names, int inputs,
                   int width, int seam = 0) {
  Matrix weight{0, inputs};
  Matrix bias{0, 1};
  for (const std::string& name : names) {
    weight = above(weight, initial_weight(name, width, inputs));
    bias = above(bias, initial_bias(name, width));
  }
  return {weights, weight, bias, seam};
}

class GruCell {
 public:
  struct State {
    Expression h;
  };

  GruCell(Weights& weights, const Sizes& sizes)
      : leaf_(stack<2>(weights, {"leaf_update", "leaf_candidate"}, sizes.embed, sizes.hidden)),
        gates_(stack<3>(weights, {"update", "reset_left", "reset_right"}, 2 * sizes.hidden,
                        sizes.hidden, sizes.hidden)),
        candidate_(weights, "candidate", 2 * sizes.hidden, sizes.hidden, sizes.hidden) {}

  State leaf(const Node&, const Expression& x) const {
    const auto [update, candidate] = leaf_(x);
    return {cmult(logistic(update), tanh(candidate))};
  }

  State inner(const Node&, const State& left, const State& right) const {
    const auto [update, reset_left, reset_right] = gates_(left.h, right.h);
    const auto [candidate] =
        candidate_(cmult(logistic(reset_left), left.h), cmult(logistic(reset_right), right.h));
    const Expression average = (left.h + right.h) * 0.5F;
    return {average + cmult(logistic(update), tanh(candidate) - average)};
  }

 private:
  Gates<2> leaf_;
  Gates<3> gates_;
  Gates<1> candidate_;
};

class MatrixVectorCell {
 public:
  struct State {
    Expression h;
    Expression matrix;
  };

  MatrixVectorCell(Weights& weights, const Sizes& sizes)
      : matrices_(weights.add_table("matrices", sizes.words,
                                    std::vector<long>{sizes.hidden, sizes.hidden})),
        join_(weights, "join", 2 * sizes.hidden, sizes.hidden, sizes.hidden) {}

  State leaf(const Node& node, const Expression& x) const {
    return {x, lookup(*x.pg, matrices_, node.word)};
  }

  State inner(const Node& node, const State& left, const State& right) const {
    const Expression h = tanh(join_(right.matrix * left.h, left.matrix * right.h)[0]);
    // DyNet runs every node, even one that the loss does not need.
    return {h, node.is_root ? Expression() : tanh(left.matrix * right.matrix)};
  }

 private:
  dynet::LookupParameter matrices_;
  Gates<1> join_;
};

}  // namespace

std::unique_ptr<Workload> make_workload(std::string_view name, Weights& weights,
                                        const Sizes& sizes) {
  using std::make_unique;
  if (name == "lstm" || name == "tagger") return make_sequence_workload(name, weights, sizes);
  if (weights.settings().gates == Settings::Gates::builtin) {
    throw std::invalid_argument("gates=builtin is only for the workloads lstm and tagger");
  }
  if (name == "binary") return make_unique<TreeModel<BinaryCell>>(weights, sizes);
  if (name == "child-sum") return make_unique<TreeModel<ChildSumCell>>(weights, sizes);
  if (name == "two-cells") return make_unique<TreeModel<TwoKindsCell>>(weights, sizes);
  if (name == "gru") return make_unique<TreeModel<GruCell>>(weights, sizes);
  if (name == "mv-rnn") return make_unique<TreeModel<MatrixVectorCell>>(weights, sizes);
  throw std::invalid_argument("there is no workload '" + std::string(name) + "'");
}

}  // namespace bench::dynet_peer
