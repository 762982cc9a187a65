// Classifies trees with the model that samples/python/tree_lstm.py exports. It has no model code:
// it calls the file's cells from a walk of its own. For each tree it prints the root's label and
// then its logits.

#include <array>
#include <vector>

#include <fmt/ranges.h>

#include <copse/copse.h>

#include "samples/common/console.h"
#include "samples/common/program.h"

namespace {

using copse::Expr;
using copse::Index;

class Classifier {
 public:
  explicit Classifier(const copse::ExportedModel& model)
      : leaf_(model.cell<1, 2>("leaf")),
        inner_(model.cell<4, 2>("inner")),
        logits_(model.cell<1>("logits")),
        words_(vocabulary(model, "words")),
        labels_(vocabulary(model, "labels")) {}

  /// Children come before their parents, so a loop serves at any depth.
  Expr logits(copse::Graph& graph, const copse::Tree& tree) const {
    std::vector<std::array<Expr, 2>> states;
    for (Index node = 0; node < tree.size(); ++node) {
      const auto children = tree.children(node);
      if (children.empty()) {
        states.push_back(leaf_(graph.index(words_.find(tree[node].word).value_or(0))));
        continue;
      }
      const auto [left_h, left_c] = states[children[0]];
      const auto [right_h, right_c] = states[children[1]];
      states.push_back(inner_(left_h, left_c, right_h, right_c));
    }
    return logits_(states.back()[0]);
  }

  const std::string& label(const copse::Tensor& logits) const { return labels_[logits.argmax()]; }

 private:
  static copse::Vocabulary vocabulary(const copse::ExportedModel& model, const std::string& key) {
    if (!model.metadata().contains(key)) {
      throw copse::Error("the model has no metadata '" + key + "'");
    }
    return copse::Vocabulary::from_json(model.metadata().at(key), key);
  }

  copse::Traced<1, 2> leaf_;
  copse::Traced<4, 2> inner_;
  copse::Traced<1> logits_;
  copse::Vocabulary words_, labels_;
};

void serve(const Classifier& classifier, const std::vector<copse::Tree>& trees) {
  copse::Executor executor;
  for (const auto batch : copse::training::batches(trees, 64)) {
    copse::Graph graph(executor);
    std::vector<Expr> roots;
    for (const copse::Tree& tree : batch) roots.push_back(classifier.logits(graph, binarize(tree)));
    for (const copse::Tensor& logits : graph.infer(roots)) {
      samples::print(
          fmt::format("{} {}\n", classifier.label(logits), fmt::join(logits.values(), " ")));
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  return samples::run_program(
      "copse-serve-exported MODEL TREES", argc, argv, [](const auto& arguments) {
        arguments.expect(2, 2);
        const Classifier classifier{copse::ExportedModel(arguments.text(0))};
        serve(classifier, copse::read_trees(arguments.text(1)));
      });
}
