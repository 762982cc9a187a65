#include <string>
#include <vector>

#include "bench/dynet/workloads.h"

namespace bench::dynet_peer {
namespace {

using dynet::ComputationGraph;

/// With the gates (i, f, o, u).
struct LstmWeights {
  Matrix input, recurrent, bias;
};

class LstmCell {
 public:
  LstmCell(Weights& weights, const LstmWeights& start)
      : gates_(weights, beside(start.input, start.recurrent), start.bias, start.input.columns) {}

  LstmState operator()(const Expression& x, const LstmState& previous) const {
    const auto [i, f, o, u] = gates_(x, previous.h);
    return lstm_output(o, cmult(logistic(i), tanh(u)) + cmult(logistic(f), previous.c));
  }

 private:
  Gates<4> gates_;
};

/// DyNet's own fused cell: three nodes per word.
class BuiltinLstmCell {
 public:
  BuiltinLstmCell(Weights& weights, const LstmWeights& start)
      : input_(weights.add(start.input)),
        recurrent_(weights.add(start.recurrent)),
        bias_(weights.add(bias_for_builtin(start.bias))) {}

  LstmState operator()(const Expression& x, const LstmState& previous) const {
    const Expression gates =
        vanilla_lstm_gates(x, previous.h, input_->node, recurrent_->node, bias_->node);
    const Expression c = vanilla_lstm_c(previous.c, gates);
    return {vanilla_lstm_h(c, gates), c};
  }

 private:
  /// The cell adds 1 to the forget gate.
  static Matrix bias_for_builtin(Matrix bias) {
    const int hidden = bias.rows / 4;
    for (int row = hidden; row < 2 * hidden; ++row) bias.column_major[row] -= 1;
    return bias;
  }

  const Weight* input_;
  const Weight* recurrent_;
  const Weight* bias_;
};

template <class Cell>
class SequenceModel final : public Workload {
 public:
  SequenceModel(Weights& weights, const Sizes& sizes)
      : embedding_(weights.add_table("embedding", sizes.words, vector_of(sizes.embed))),
        cell_(weights, {initial_weight("input", 4 * sizes.hidden, sizes.embed),
                        initial_weight("recurrent", 4 * sizes.hidden, sizes.hidden),
                        initial_bias("input", 4 * sizes.hidden)}),
        state_shape_(vector_of(sizes.hidden)) {}

  void record(ComputationGraph& graph, const Tree& tree, Classifier& classifier) override {
    const Expression zero = zeros(graph, state_shape_);
    LstmState state{zero, zero};
    for (const Node& node : tree) {
      if (node.is_leaf()) state = cell_(lookup(graph, embedding_, node.word), state);
    }
    classifier.add(state.h, tree.back().label);
  }

 private:
  dynet::LookupParameter embedding_;
  Cell cell_;
  dynet::Dim state_shape_;
};

/// The first values of a `copse::LstmCell`, whose output gate is last.
LstmWeights reordered(const std::string& name, int inputs, int hidden) {
  const auto part = [&](const char* suffix, int columns, int last_extent) {
    const auto values = initial_weights(name + suffix, 4 * hidden * columns, last_extent);
    return tabulate(4 * hidden, columns, [&](int r, int c) {
      const int row = r < 2 * hidden ? r : r < 3 * hidden ? r + hidden : r - hidden;
      return values[row * columns + c];
    });
  };
  return {part(".weight_ih", inputs, inputs), part(".weight_hh", hidden, hidden),
          part(".bias_ih", 1, 4 * hidden)};
}

template <class Cell>
struct BiLstm {
  BiLstm(Weights& weights, const std::string& name, int inputs, int hidden)
      : forward(weights, reordered(name + ".forward", inputs, hidden)),
        backward(weights, reordered(name + ".backward", inputs, hidden)),
        state_shape(vector_of(hidden)) {}

  /// Each direction's outputs, by position.
  std::array<std::vector<Expression>, 2> operator()(ComputationGraph& graph,
                                                    const std::vector<Expression>& inputs) const {
    std::array outputs{inputs, inputs};
    const Expression zero = zeros(graph, state_shape);
    LstmState ahead{zero, zero};
    LstmState behind = ahead;
    for (std::size_t i = 0, j = inputs.size(); j-- > 0; ++i) {
      outputs[0][i] = (ahead = forward(inputs[i], ahead)).h;
      outputs[1][j] = (behind = backward(inputs[j], behind)).h;
    }
    return outputs;
  }

  Cell forward, backward;
  dynet::Dim state_shape;
};

/// The model of samples/tagger.
template <class Cell>
class Tagger final : public Workload {
 public:
  Tagger(Weights& weights, const Sizes& sizes)
      : spellings_(sizes.spellings),
        words_(weights.add_table("embedding", sizes.words, vector_of(sizes.embed))),
        bytes_(weights.add_table("bytes", kBytes, vector_of(kByteWidth))),
        spelling_(weights, "spelling", kByteWidth, kSpellingWidth),
        sentence_(weights, "sentence", sizes.embed + 2 * kSpellingWidth, sizes.hidden) {}

  void record(ComputationGraph& graph, const Tree& tree, Classifier& classifier) override {
    std::vector<Expression> inputs;
    std::vector<int> tags;
    for (const Node& node : tree) {
      if (!node.is_leaf()) continue;
      std::vector<Expression> letters;
      for (const unsigned char byte : spellings_[node.word]) {
        letters.push_back(lookup(graph, bytes_, byte));
      }
      const auto [ahead, behind] = spelling_(graph, letters);
      inputs.push_back(
          dynet::concatenate({lookup(graph, words_, node.word), ahead.back(), behind.front()}));
      tags.push_back(node.label);
    }
    const auto [ahead, behind] = sentence_(graph, inputs);
    for (std::size_t i = 0; i < tags.size(); ++i) {
      classifier.add(dynet::concatenate({ahead[i], behind[i]}), tags[i]);
    }
  }

 private:
  static constexpr int kBytes = 256, kByteWidth = 24, kSpellingWidth = 48;

  std::span<const std::string> spellings_;
  dynet::LookupParameter words_, bytes_;
  BiLstm<Cell> spelling_, sentence_;
};

template <class Cell>
std::unique_ptr<Workload> make_with(std::string_view name, Weights& weights, const Sizes& sizes) {
  if (name == "tagger") return std::make_unique<Tagger<Cell>>(weights, sizes);
  return std::make_unique<SequenceModel<Cell>>(weights, sizes);
}

}  // namespace

std::unique_ptr<Workload> make_sequence_workload(std::string_view name, Weights& weights,
                                                 const Sizes& sizes) {
  const bool builtin = weights.settings().gates == Settings::Gates::builtin;
  return builtin ? make_with<BuiltinLstmCell>(name, weights, sizes)
                 : make_with<LstmCell>(name, weights, sizes);
}

}  // namespace bench::dynet_peer
