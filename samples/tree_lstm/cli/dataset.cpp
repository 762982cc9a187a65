#include "samples/tree_lstm/cli/dataset.h"

#include <algorithm>
#include <set>
#include <utility>

#include "samples/common/console.h"
#include "samples/tree_lstm/cli/errors.h"
#include "samples/tree_lstm/cli/tree_source.h"

namespace tree_lstm {
namespace {

bool has_label(const copse::Tree& tree) {
  for (Index node = 0; node < tree.size(); ++node) {
    if (!tree[node].label.empty()) return true;
  }
  return false;
}

std::set<std::string> labels_in(const Treebank& treebank) {
  std::set<std::string> labels;
  for (const copse::Tree& tree : treebank.trees) {
    for (Index node = 0; node < tree.size(); ++node) labels.insert(tree[node].label);
  }
  labels.erase("");
  return labels;
}

/// Names the labels of `treebank` that are not `known`, if there are any.
std::optional<std::string> unknown_labels(const Treebank& treebank,
                                          const copse::Vocabulary& known) {
  std::set<std::string> labels = labels_in(treebank);
  std::erase_if(labels, [&](const std::string& label) { return known.find(label).has_value(); });
  if (labels.empty()) return std::nullopt;
  return fmt::format("found the label '{}'{}, which the model does not have", *labels.begin(),
                     labels.size() > 1 ? fmt::format(" and {} more", labels.size() - 1) : "");
}

std::vector<Example> number_all(const Lexicon& lexicon, std::vector<copse::Tree> trees) {
  std::vector<Example> examples;
  examples.reserve(trees.size());
  for (copse::Tree& tree : trees) examples.push_back(lexicon.number(std::move(tree)));
  return examples;
}

}  // namespace

bool Treebank::is_binary() const { return std::ranges::all_of(trees, &copse::Tree::is_binary); }

Treebank read_treebank(const std::filesystem::path& file, const InputOptions& options,
                       std::optional<Cell> cell, Index limit) {
  TreeSource source(file, options, cell);
  std::vector<copse::Tree> trees;
  while (std::ssize(trees) < limit) {
    std::optional<copse::Tree> tree = source.next();
    if (!tree) break;
    trees.push_back(std::move(*tree));
  }
  if (std::ranges::none_of(trees, has_label)) {
    fail(source.name(), "found no labels, expected at least one labelled node");
  }
  return {source.name(), std::move(trees), source.skipped()};
}

Lexicon Lexicon::of(const Treebank& treebank) {
  Lexicon lexicon;
  lexicon.words.add("<unk>");
  for (const copse::Tree& tree : treebank.trees) {
    for (Index node = 0; node < tree.size(); ++node) {
      if (!tree[node].word.empty()) lexicon.words.add(tree[node].word);
    }
  }
  for (const std::string& label : labels_in(treebank)) lexicon.labels.add(label);
  return lexicon;
}

Example Lexicon::number(copse::Tree tree) const {
  std::vector<Index> word_indices(tree.size(), Example::kNone);
  std::vector<Index> label_indices(tree.size(), Example::kNone);
  for (Index node = 0; node < tree.size(); ++node) {
    const auto& [word, label] = tree[node];
    if (!word.empty()) word_indices[node] = words.find(word).value_or(0);
    if (!label.empty()) label_indices[node] = labels.find(label).value_or(unknown_label());
  }
  return {std::move(tree), std::move(word_indices), std::move(label_indices)};
}

std::vector<Example> Lexicon::for_scoring(Treebank treebank) const {
  if (const auto fault = unknown_labels(treebank, labels)) {
    samples::note(fmt::format("{}: {}; such nodes count as wrong", treebank.name, *fault));
  }
  return number_all(*this, std::move(treebank.trees));
}

std::vector<Example> Lexicon::for_training(Treebank treebank) const {
  if (const auto fault = unknown_labels(treebank, labels)) fail(treebank.name, "{}", *fault);
  return number_all(*this, std::move(treebank.trees));
}

}  // namespace tree_lstm
