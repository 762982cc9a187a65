#pragma once

#include <set>
#include <span>
#include <string>

#include <copse/vocabulary.h>

#include "samples/tree_lstm/model/example.h"

namespace tree_lstm {

/// The words and labels that a model knows, and their indices.
struct Lexicon {
  copse::Vocabulary words;  ///< Word 0 stands for all unknown words.
  copse::Vocabulary labels;

  /// The words of the trees in order of appearance, and their labels sorted.
  static Lexicon of(std::span<const copse::Tree> trees);

  /// Looks up a tree's words and labels. An unknown label gets `unknown_label()`, which no
  /// prediction matches.
  Example to_example(copse::Tree tree) const;
  Index unknown_label() const { return labels.size(); }
};

/// The distinct labels of the trees' nodes.
std::set<std::string> labels_in(std::span<const copse::Tree> trees);

}  // namespace tree_lstm
