#include "bench/workloads.h"

#include <array>
#include <stdexcept>
#include <string>

#include <unistd.h>

#include <copse/export.h>
#include <copse/layers.h>
#include <copse/traced.h>
#include <copse/tree_lstm.h>

#include "samples/tagger/model.h"

namespace bench {

namespace {

using copse::cat;
using copse::Embedding;
using copse::Expr;
using copse::Graph;
using copse::Linear;
using copse::LstmState;
using copse::Parameter;
using copse::ParameterSet;
using copse::split;

/// Classifies every node by the `h` of the state that `Cell` gives it.
template <class Cell>
class TreeModel final : public Workload {
 public:
  TreeModel(ParameterSet& parameters, const Sizes& sizes)
      : embedding_(parameters, "embedding", sizes.words, sizes.embed),
        cell_(parameters, sizes),
        classifier_(parameters, "classifier", sizes.hidden, sizes.labels) {}

  void record(Graph& graph, const Tree& tree, std::vector<Expr>& losses) const override {
    thread_local std::vector<typename Cell::State> states;
    states.clear();
    for (const Node& node : tree) {
      states.push_back(node.is_leaf() ? cell_.leaf(node, embedding_(graph, node.word))
                                      : cell_.inner(node, states[node.left], states[node.right]));
      losses.push_back(cross_entropy(classifier_(states.back().h), node.label));
    }
  }

 private:
  Embedding embedding_;
  Cell cell_;
  Linear classifier_;
};

class BinaryCell {
 public:
  using State = LstmState;

  BinaryCell(ParameterSet& parameters, const Sizes& sizes)
      : lstm_(parameters, sizes.embed, sizes.hidden) {}

  State leaf(const Node&, Expr x) const { return lstm_.leaf(x); }
  State inner(const Node&, State left, State right) const { return lstm_.inner(left, right); }

 private:
  copse::BinaryTreeLstm lstm_;
};

/// The same cell, recorded as one node per call.
class TracedBinaryCell {
 public:
  using State = LstmState;

  TracedBinaryCell(ParameterSet& parameters, const Sizes& sizes)
      : lstm_(parameters, sizes.embed, sizes.hidden),
        leaf_([lstm = lstm_](Expr x) { return to_array(lstm.leaf(x)); }),
        inner_([lstm = lstm_](Expr h_left, Expr c_left, Expr h_right, Expr c_right) {
          return to_array(lstm.inner({h_left, c_left}, {h_right, c_right}));
        }) {}

  State leaf(const Node&, Expr x) const { return to_state(leaf_(x)); }
  State inner(const Node&, State left, State right) const {
    return to_state(inner_(left.h, left.c, right.h, right.c));
  }

 private:
  static std::array<Expr, 2> to_array(State state) { return {state.h, state.c}; }
  static State to_state(std::array<Expr, 2> outputs) { return {outputs[0], outputs[1]}; }

  copse::BinaryTreeLstm lstm_;
  copse::Traced<1, 2> leaf_;
  copse::Traced<4, 2> inner_;
};

class ChildSumCell {
 public:
  using State = LstmState;

  ChildSumCell(ParameterSet& parameters, const Sizes& sizes)
      : lstm_(parameters, sizes.embed, sizes.hidden), input_shape_(sizes.embed) {}

  State leaf(const Node&, Expr x) const { return lstm_(x, {}); }
  State inner(const Node&, State left, State right) const {
    return lstm_(left.h.graph().zeros(input_shape_), std::array{left, right});
  }

 private:
  copse::ChildSumTreeLstm lstm_;
  copse::Shape input_shape_;
};

/// A binary tree-LSTM whose inner weights depend on the parity of the phrase's length, so that two
/// kinds of product alternate irregularly along a path.
class TwoKindsCell {
 public:
  using State = LstmState;

  TwoKindsCell(ParameterSet& parameters, const Sizes& sizes)
      : leaf_(parameters, "leaf", sizes.embed, 3 * sizes.hidden),
        even_(parameters, "even", 2 * sizes.hidden, 5 * sizes.hidden),
        odd_(parameters, "odd", 2 * sizes.hidden, 5 * sizes.hidden) {}

  State leaf(const Node&, Expr x) const {
    const auto [i, o, u] = split<3>(leaf_(x));
    const Expr c = sigmoid(i) * tanh(u);
    return {sigmoid(o) * tanh(c), c};
  }

  State inner(const Node& node, State left, State right) const {
    const Linear& gates = node.leaves % 2 == 0 ? even_ : odd_;
    const auto [i, o, u, f_left, f_right] = split<5>(gates(cat({left.h, right.h})));
    const Expr c = sigmoid(i) * tanh(u) + sigmoid(f_left) * left.c + sigmoid(f_right) * right.c;
    return {sigmoid(o) * tanh(c), c};
  }

 private:
  Linear leaf_;
  Linear even_;
  Linear odd_;
};

/// A tree-GRU with a layer per gate, which leaves it to the runtime to join their products.
class GruCell {
 public:
  struct State {
    Expr h;
  };

  GruCell(ParameterSet& parameters, const Sizes& sizes)
      : leaf_update_(parameters, "leaf_update", sizes.embed, sizes.hidden),
        leaf_candidate_(parameters, "leaf_candidate", sizes.embed, sizes.hidden),
        update_(parameters, "update", 2 * sizes.hidden, sizes.hidden),
        reset_left_(parameters, "reset_left", 2 * sizes.hidden, sizes.hidden),
        reset_right_(parameters, "reset_right", 2 * sizes.hidden, sizes.hidden),
        candidate_(parameters, "candidate", 2 * sizes.hidden, sizes.hidden) {}

  State leaf(const Node&, Expr x) const {
    return {sigmoid(leaf_update_(x)) * tanh(leaf_candidate_(x))};
  }

  State inner(const Node&, State left, State right) const {
    const Expr both = cat({left.h, right.h});
    const Expr update = sigmoid(update_(both));
    const Expr kept_left = sigmoid(reset_left_(both)) * left.h;
    const Expr kept_right = sigmoid(reset_right_(both)) * right.h;
    const Expr candidate = tanh(candidate_(cat({kept_left, kept_right})));
    const Expr average = 0.5F * (left.h + right.h);
    return {average + update * (candidate - average)};
  }

 private:
  Linear leaf_update_;
  Linear leaf_candidate_;
  Linear update_;
  Linear reset_left_;
  Linear reset_right_;
  Linear candidate_;
};

/// After Socher et al. (2012): each phrase has a vector, and a matrix that acts on its sibling's.
/// Here the matrices compose by their own product, so no `matmul` has an operand in common.
class MatrixVectorCell {
 public:
  struct State {
    Expr h;
    Expr matrix;
  };

  MatrixVectorCell(ParameterSet& parameters, const Sizes& sizes)
      : matrices_(parameters.add("matrices.weight", {sizes.words, sizes.hidden, sizes.hidden},
                                 copse::init::constant(0))),
        join_(parameters, "join", 2 * sizes.hidden, sizes.hidden) {
    if (sizes.embed != sizes.hidden) {
      throw std::invalid_argument("mv-rnn needs --embed equal to --hidden");
    }
  }

  State leaf(const Node& node, Expr x) const { return {x, x.graph().lookup(matrices_, node.word)}; }

  State inner(const Node&, State left, State right) const {
    return {tanh(join_(cat({matmul(right.matrix, left.h), matmul(left.matrix, right.h)}))),
            tanh(matmul(left.matrix, right.matrix))};
  }

 private:
  Parameter matrices_;
  Linear join_;
};

/// The binary tree-LSTM, as the cells of a file that it has been exported to.
class LoadedModel final : public Workload {
 public:
  LoadedModel(ParameterSet& parameters, const Sizes& sizes) : model_(export_and_load(sizes)) {
    for (const Parameter& each : model_.parameters()) parameters.add(each);
  }

  void record(Graph& graph, const Tree& tree, std::vector<Expr>& losses) const override {
    thread_local std::vector<std::array<Expr, 2>> states;
    states.clear();
    for (const Node& node : tree) {
      states.push_back(node.is_leaf() ? leaf_(graph.index(node.word))
                                      : inner_(states[node.left][0], states[node.left][1],
                                               states[node.right][0], states[node.right][1]));
      losses.push_back(cross_entropy(logits_(states.back()[0]), node.label));
    }
  }

 private:
  static copse::ExportedModel export_and_load(const Sizes& sizes) {
    ParameterSet parameters;
    const Embedding embedding(parameters, "embedding", sizes.words, sizes.embed);
    const copse::BinaryTreeLstm lstm(parameters, sizes.embed, sizes.hidden);
    const Linear classifier(parameters, "classifier", sizes.hidden, sizes.labels);
    const auto listed = [](LstmState state) { return std::array{state.h, state.c}; };
    const copse::Traced<1, 2> leaf(
        [&](Expr word) { return listed(lstm.leaf(embedding(word.graph(), word))); });
    const copse::Traced<4, 2> inner([&](Expr a, Expr b, Expr c, Expr d) {
      return listed(lstm.inner({a, b}, {c, d}));
    });
    const copse::CellInputType word{{}, copse::DType::int64}, h{{sizes.hidden}};

    const auto path =
        std::filesystem::temp_directory_path() / ("copse-bench-" + std::to_string(getpid()));
    copse::export_model(path, {{"leaf", {leaf.function(), {word}}},
                               {"inner", {inner.function(), {h, h, h, h}}},
                               {"logits", {copse::Traced<1>(classifier).function(), {h}}}});
    const copse::ExportedModel model(path);
    remove(path);
    return model;
  }

  copse::ExportedModel model_;
  copse::Traced<1, 2> leaf_ = model_.cell<1, 2>("leaf");
  copse::Traced<4, 2> inner_ = model_.cell<4, 2>("inner");
  copse::Traced<1> logits_ = model_.cell<1>("logits");
};

/// An LSTM over the words. Its last state predicts the root's label.
class SequenceModel final : public Workload {
 public:
  SequenceModel(ParameterSet& parameters, const Sizes& sizes)
      : embedding_(parameters, "embedding", sizes.words, sizes.embed),
        input_(parameters, "input", sizes.embed, 4 * sizes.hidden),
        recurrent_(parameters.add("recurrent.weight", {4 * sizes.hidden, sizes.hidden},
                                  copse::init::glorot())),
        classifier_(parameters, "classifier", sizes.hidden, sizes.labels),
        state_shape_(sizes.hidden) {}

  void record(Graph& graph, const Tree& tree, std::vector<Expr>& losses) const override {
    Expr h = graph.zeros(state_shape_);
    Expr c = h;
    for (const Node& node : tree) {
      if (!node.is_leaf()) continue;
      const Expr x = embedding_(graph, node.word);
      const auto [i, f, o, u] = split<4>(input_(x) + linear(h, recurrent_));
      c = sigmoid(i) * tanh(u) + sigmoid(f) * c;
      h = sigmoid(o) * tanh(c);
    }
    losses.push_back(cross_entropy(classifier_(h), tree.back().label));
  }

 private:
  Embedding embedding_;
  Linear input_;
  Parameter recurrent_;
  Linear classifier_;
  copse::Shape state_shape_;
};

/// The sample's tagger. A leaf's label stands for its tag.
class Tagger final : public Workload {
 public:
  Tagger(ParameterSet& parameters, const Sizes& sizes)
      : model_(parameters, sizes.words, sizes.labels, sizes.embed, sizes.hidden),
        spellings_(sizes.spellings) {
    // DyNet's cell has no second bias, so this one is frozen at zero to keep the models equal.
    for (Parameter parameter : parameters) {
      if (!parameter.name().ends_with("bias_hh")) continue;
      parameter.assign(copse::Tensor(parameter.shape()));
      parameter.set_requires_grad(false);
    }
  }

  void record(Graph& graph, const Tree& tree, std::vector<Expr>& losses) const override {
    thread_local std::vector<tagger::Token> sentence;
    sentence.clear();
    for (const Node& node : tree) {
      if (node.is_leaf()) sentence.push_back({node.word, spellings_[node.word], node.label});
    }
    auto token = sentence.begin();
    for (const Expr logits : model_.logits(graph, sentence)) {
      losses.push_back(cross_entropy(logits, token++->tag));
    }
  }

 private:
  tagger::Model model_;
  std::span<const std::string> spellings_;
};

}  // namespace

std::unique_ptr<Workload> make_workload(std::string_view name, ParameterSet& parameters,
                                        const Sizes& sizes) {
  using std::make_unique;
  if (name == "binary") return make_unique<TreeModel<BinaryCell>>(parameters, sizes);
  if (name == "binary-traced") return make_unique<TreeModel<TracedBinaryCell>>(parameters, sizes);
  if (name == "binary-loaded") return make_unique<LoadedModel>(parameters, sizes);
  if (name == "child-sum") return make_unique<TreeModel<ChildSumCell>>(parameters, sizes);
  if (name == "two-cells") return make_unique<TreeModel<TwoKindsCell>>(parameters, sizes);
  if (name == "gru") return make_unique<TreeModel<GruCell>>(parameters, sizes);
  if (name == "mv-rnn") return make_unique<TreeModel<MatrixVectorCell>>(parameters, sizes);
  if (name == "tagger") return make_unique<Tagger>(parameters, sizes);
  if (name == "lstm") return make_unique<SequenceModel>(parameters, sizes);
  throw std::invalid_argument("there is no workload '" + std::string(name) + "'");
}

}  // namespace bench
