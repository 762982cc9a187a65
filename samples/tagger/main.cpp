// Tags parts of speech. The model is written for one sentence, with no padding.

#include <algorithm>
#include <map>
#include <random>
#include <string>

#include <fmt/format.h>

#include <copse/copse.h>

#include "samples/common/console.h"
#include "samples/common/program.h"
#include "samples/common/stopwatch.h"
#include "samples/tagger/model.h"

namespace tagger {
namespace {

using samples::print;
using Sentence = std::vector<Token>;

constexpr Index kEmbed = 64, kHidden = 100;
constexpr Index kBatch = 32;
constexpr Index kUnknown = 0;

/// What the training set says about words and tags.
class Lexicon {
 public:
  explicit Lexicon(const std::vector<copse::Tree>& trees) {
    words_.add("");
    for (const copse::Tree& tree : trees) {
      for (Index node = 0; node < tree.size(); ++node) {
        const Index tag = tags_.add(tree[node].label);
        ++counts_[words_.add(tree[node].word)][tag];
        ++counts_[kUnknown][tag];
      }
    }
  }

  /// Each tree's tokens in word order. Their spellings point into `trees`, which must outlive them.
  std::vector<Sentence> sentences(const std::vector<copse::Tree>& trees) const {
    std::vector<Sentence> all;
    for (const copse::Tree& tree : trees) {
      Sentence& sentence = all.emplace_back(tree.size());
      for (Index node = 0; node < tree.size(); ++node) {
        const auto& [word, label] = tree[node];
        sentence[tree.source_index(node)] = {words_.find(word).value_or(kUnknown), word,
                                             tags_.find(label).value_or(-1)};
      }
    }
    return all;
  }

  Index words() const { return words_.size(); }
  Index tags() const { return tags_.size(); }
  Index most_frequent_tag(Index word) const {
    return std::ranges::max_element(counts_.at(word), {},
                                    [](const auto& entry) { return entry.second; })
        ->first;
  }
  bool is_rare(Index word) const { return counts_.at(word).at(most_frequent_tag(word)) <= 1; }

 private:
  copse::Vocabulary words_, tags_;
  std::map<Index, std::map<Index, Index>> counts_;  // By word and tag.
};

/// The percentage of tokens for which `guess(token)`, called for each in turn, is right.
double accuracy(const std::vector<Sentence>& sentences, const auto& guess) {
  double right = 0, total = 0;
  for (const Sentence& sentence : sentences) {
    for (const Token& token : sentence) right += guess(token) == token.tag ? 1 : 0;
    total += static_cast<double>(sentence.size());
  }
  return 100 * right / total;
}

double evaluate(copse::Executor& executor, const Model& model,
                const std::vector<Sentence>& sentences) {
  std::vector<Index> guesses;
  for (const auto batch : copse::training::batches(sentences, kBatch)) {
    copse::Graph graph(executor);
    std::vector<Expr> tags;
    for (const Sentence& sentence : batch) {
      for (const Expr logits : model.logits(graph, sentence)) tags.push_back(argmax(logits));
    }
    for (const copse::Tensor& tag : graph.infer(tags)) guesses.push_back(tag.item<Index>());
  }
  auto next = guesses.begin();
  return accuracy(sentences, [&](const Token& /*token*/) { return *next++; });
}

std::vector<copse::Tree> read(const std::string& path) {
  std::vector<copse::Tree> trees = copse::read_trees(path, {.format = copse::TreeFormat::conllu});
  if (trees.empty()) throw copse::Error(path + ": there are no sentences");
  return trees;
}

void run(const std::string& train_path, const std::string& dev_path, int epochs) {
  const std::vector<copse::Tree> train_trees = read(train_path);
  const std::vector<copse::Tree> dev_trees = read(dev_path);
  const Lexicon lexicon(train_trees);
  const std::vector<Sentence> train = lexicon.sentences(train_trees);
  const std::vector<Sentence> dev = lexicon.sentences(dev_trees);
  print(fmt::format("most frequent tag: {:.1f}%\n", accuracy(dev, [&](const Token& token) {
                      return lexicon.most_frequent_tag(token.word);
                    })));

  copse::ParameterSet parameters;
  const Model model(parameters, lexicon.words(), lexicon.tags(), kEmbed, kHidden);
  copse::Executor executor;
  copse::Optimizer optimizer(executor, parameters, copse::Adam{.learning_rate = 0.005F});
  std::mt19937 random;
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    const auto order = copse::training::shuffled_order(std::ssize(train), 0, epoch);
    const samples::Stopwatch stopwatch;
    for (const auto batch : copse::training::batches(order, kBatch)) {
      copse::Graph graph(executor);
      std::vector<Expr> losses;
      for (const Index position : batch) {
        Sentence sentence = train[position];
        // Word dropout: hiding rare words teaches the model to tag unknown ones by spelling.
        for (Token& token : sentence) {
          if (lexicon.is_rare(token.word) && random() % 2 == 0) token.word = kUnknown;
        }
        const std::vector<Expr> logits = model.logits(graph, sentence);
        for (std::size_t i = 0; i < logits.size(); ++i) {
          losses.push_back(cross_entropy(logits[i], sentence[i].tag));
        }
      }
      mean(losses).backward();
      optimizer.step();
    }
    const double speed = static_cast<double>(train.size()) / stopwatch.seconds();
    print(fmt::format("epoch {}: {:.1f}%, trained at {:.0f} sentences/s\n", epoch,
                      evaluate(executor, model, dev), speed));
  }
}

}  // namespace
}  // namespace tagger

int main(int argc, char** argv) {
  return samples::run_program("copse-tagger TRAIN.conllu DEV.conllu [EPOCHS]", argc, argv,
                              [](const samples::Arguments& arguments) {
                                arguments.expect(2, 3);
                                tagger::run(arguments.text(0), arguments.text(1),
                                            arguments.count(2, 5));
                              });
}
