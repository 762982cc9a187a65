#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <copse/vocabulary.h>

#include "samples/tree_lstm/cli/options.h"

namespace tree_lstm {

/// The labelled trees of one file.
struct Treebank {
  std::string name;
  std::vector<copse::Tree> trees;
  Index skipped = 0;

  bool is_binary() const;
};

/// Reads up to `limit` trees that `cell` can take. Throws if none of them has a label.
Treebank read_treebank(const std::filesystem::path& file, const InputOptions& options,
                       std::optional<Cell> cell, Index limit = kSizes.limit);

/// Numbers the words and labels that a model knows.
struct Lexicon {
  copse::Vocabulary words;  ///< The first stands for all unknown words.
  copse::Vocabulary labels;

  /// Words in order of appearance, and labels sorted.
  static Lexicon of(const Treebank& treebank);

  /// An unknown label gets `unknown_label()`, which no prediction matches.
  Example number(copse::Tree tree) const;
  Index unknown_label() const { return labels.size(); }

  /// Numbers trees to score a model on, and warns of unknown labels.
  std::vector<Example> for_scoring(Treebank treebank) const;
  /// Numbers trees to compute a loss on. Throws on an unknown label, which has none.
  std::vector<Example> for_training(Treebank treebank) const;
};

}  // namespace tree_lstm
