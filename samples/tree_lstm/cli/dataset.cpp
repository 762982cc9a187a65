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

/// Names the labels of `treebank` that are not `known`, if there are any.
std::optional<std::string> unknown_labels(const Treebank& treebank,
                                          const copse::Vocabulary& known) {
  std::set<std::string> labels = labels_in(treebank.trees);
  std::erase_if(labels, [&](const std::string& label) { return known.find(label).has_value(); });
  if (labels.empty()) return std::nullopt;
  return fmt::format("found the label '{}'{}, which the model does not have", *labels.begin(),
                     labels.size() > 1 ? fmt::format(" and {} more", labels.size() - 1) : "");
}

/// Each distinct label is a class, so real values or ids as labels leave nothing to learn from.
void warn_of_rare_labels(const Treebank& treebank) {
  constexpr Index kFewLabels = 10, kLeastNodesPerLabel = 4;
  Index nodes = 0;
  for (const copse::Tree& tree : treebank.trees) {
    for (Index node = 0; node < tree.size(); ++node) nodes += tree[node].label.empty() ? 0 : 1;
  }
  const std::set<std::string> labels = labels_in(treebank.trees);
  const Index classes = std::ssize(labels);
  const Index fractions = std::ranges::count_if(labels, [](const std::string& label) {
    return label.find('.') != std::string::npos &&
           label.find_first_not_of("0123456789.+-eE") == std::string::npos;
  });
  const bool suspect = classes * kLeastNodesPerLabel > nodes || 2 * fractions > classes;
  if (classes <= kFewLabels || !suspect) return;
  samples::note(fmt::format(
      "{}: warning: found {} distinct labels on {} labelled nodes, and each is a class of its own; "
      "if they are real values, round them to a few classes",
      treebank.name, classes, nodes));
}

std::vector<Example> to_examples(const Lexicon& lexicon, std::vector<copse::Tree> trees) {
  std::vector<Example> examples;
  examples.reserve(trees.size());
  for (copse::Tree& tree : trees) examples.push_back(lexicon.to_example(std::move(tree)));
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

std::vector<Example> examples_for_scoring(const Lexicon& lexicon, Treebank treebank) {
  if (const auto fault = unknown_labels(treebank, lexicon.labels)) {
    samples::note(fmt::format("{}: {}; such nodes count as wrong", treebank.name, *fault));
  }
  return to_examples(lexicon, std::move(treebank.trees));
}

std::vector<Example> examples_for_training(const Lexicon& lexicon, Treebank treebank) {
  if (const auto fault = unknown_labels(treebank, lexicon.labels)) {
    fail(treebank.name, "{}", *fault);
  }
  warn_of_rare_labels(treebank);
  return to_examples(lexicon, std::move(treebank.trees));
}

}  // namespace tree_lstm
