#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <copse/cells.h>
#include <copse/graph.h>

namespace tagger {

using copse::Expr;
using copse::Index;

struct Token {
  Index word;
  std::string_view spelling;
  Index tag;
};

/// An LSTM in each direction.
class BiLstm {
 public:
  BiLstm(copse::ParameterSet& parameters, const std::string& name, Index inputs, Index hidden)
      : forward_(parameters, name + ".forward", inputs, hidden),
        backward_(parameters, name + ".backward", inputs, hidden) {}

  /// Both directions' outputs at each position.
  std::vector<Expr> at_each(copse::Graph& graph, std::vector<Expr> inputs) const {
    std::vector<Expr> outputs(inputs.size());
    copse::LstmState state = forward_.initial(graph);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      outputs[i] = (state = forward_(inputs[i], state)).h;
    }
    state = backward_.initial(graph);
    for (std::size_t i = inputs.size(); i-- > 0;) {
      outputs[i] = cat(outputs[i], (state = backward_(inputs[i], state)).h);
    }
    return outputs;
  }

  /// Each direction's last output, for the inputs `input(0)` up to `input(count)`.
  std::array<Expr, 2> at_ends(copse::Graph& graph, std::size_t count, const auto& input) const {
    copse::LstmState ahead = forward_.initial(graph);
    copse::LstmState behind = ahead;
    for (std::size_t i = 0; i < count; ++i) ahead = forward_(input(i), ahead);
    for (std::size_t i = count; i-- > 0;) behind = backward_(input(i), behind);
    return {ahead.h, behind.h};
  }

 private:
  copse::LstmCell forward_, backward_;
};

/// Reads each word's bytes with one BiLSTM, and the sentence's words with another.
class Model {
 public:
  static constexpr Index kBytes = 256, kByteWidth = 24, kSpellingWidth = 48;

  Model(copse::ParameterSet& parameters, Index words, Index tags, Index embed, Index hidden)
      : words_(parameters, "embedding", words, embed, copse::init::normal(0.1F)),
        bytes_(parameters, "bytes", kBytes, kByteWidth, copse::init::normal(1)),
        spelling_(parameters, "spelling", kByteWidth, kSpellingWidth),
        sentence_(parameters, "sentence", embed + 2 * kSpellingWidth, hidden),
        classifier_(parameters, "classifier", 2 * hidden, tags) {}

  /// The score of each tag, for each token of one sentence.
  std::vector<Expr> logits(copse::Graph& graph, std::span<const Token> sentence) const {
    std::vector<Expr> values;
    values.reserve(sentence.size());
    for (const Token& token : sentence) {
      const auto [ahead, behind] =
          spelling_.at_ends(graph, token.spelling.size(), [&](std::size_t i) {
            return bytes_(graph, static_cast<unsigned char>(token.spelling[i]));
          });
      values.push_back(copse::cat({words_(graph, token.word), ahead, behind}));
    }
    values = sentence_.at_each(graph, std::move(values));
    for (Expr& value : values) value = classifier_(value);
    return values;
  }

 private:
  copse::Embedding words_, bytes_;
  BiLstm spelling_, sentence_;
  copse::Linear classifier_;
};

}  // namespace tagger
