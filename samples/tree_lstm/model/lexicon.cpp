#include "samples/tree_lstm/model/lexicon.h"

#include <utility>
#include <vector>

namespace tree_lstm {

Lexicon Lexicon::of(std::span<const copse::Tree> trees) {
  Lexicon lexicon;
  lexicon.words.add("<unk>");
  for (const copse::Tree& tree : trees) {
    for (Index node = 0; node < tree.size(); ++node) {
      if (!tree[node].word.empty()) lexicon.words.add(tree[node].word);
    }
  }
  for (const std::string& label : labels_in(trees)) lexicon.labels.add(label);
  return lexicon;
}

Example Lexicon::to_example(copse::Tree tree) const {
  std::vector<Index> word_indices(tree.size(), Example::kNone);
  std::vector<Index> label_indices(tree.size(), Example::kNone);
  for (Index node = 0; node < tree.size(); ++node) {
    const auto& [word, label] = tree[node];
    if (!word.empty()) word_indices[node] = words.find(word).value_or(0);
    if (!label.empty()) label_indices[node] = labels.find(label).value_or(unknown_label());
  }
  return {std::move(tree), std::move(word_indices), std::move(label_indices)};
}

std::set<std::string> labels_in(std::span<const copse::Tree> trees) {
  std::set<std::string> labels;
  for (const copse::Tree& tree : trees) {
    for (Index node = 0; node < tree.size(); ++node) labels.insert(tree[node].label);
  }
  labels.erase("");
  return labels;
}

}  // namespace tree_lstm
