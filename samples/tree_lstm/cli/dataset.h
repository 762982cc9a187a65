#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "samples/tree_lstm/cli/options.h"
#include "samples/tree_lstm/model/lexicon.h"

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

/// Warns of labels that the lexicon lacks. Their nodes will count as wrong.
std::vector<Example> examples_for_scoring(const Lexicon& lexicon, Treebank treebank);
/// Throws on a label that the lexicon lacks, since no loss can be computed for it. Warns if the
/// labels do not look like classes.
std::vector<Example> examples_for_training(const Lexicon& lexicon, Treebank treebank);

}  // namespace tree_lstm
