#include "samples/tree_lstm/cli/tree_source.h"

#include <iostream>
#include <utility>

#include "samples/common/console.h"
#include "samples/tree_lstm/cli/errors.h"

namespace tree_lstm {
namespace {

/// Describes the first node that keeps a tree from being binary. There must be one.
std::string first_irregular_node(const copse::Tree& tree) {
  Index node = 0;
  while (tree.children(node).size() == (tree[node].word.empty() ? 2 : 0)) ++node;
  const std::size_t children = tree.children(node).size();
  if (children == 0) return "a leaf without a word";
  if (children == 1) return "a node with one child";
  if (children == 2) return "an inner node with a word";
  return fmt::format("a node with {} children", children);
}

bool has_word(const copse::Tree& tree) {
  for (Index node = 0; node < tree.size(); ++node) {
    if (!tree[node].word.empty()) return true;
  }
  return false;
}

}  // namespace

TreeSource::TreeSource(const std::filesystem::path& file, InputOptions options,
                       std::optional<Cell> cell)
    : name_(file == "-" ? "<stdin>" : file.string()),
      options_(std::move(options)),
      cell_(cell),
      reader_(open(file)) {}

copse::TreeReader TreeSource::open(const std::filesystem::path& file) {
  copse::ReadOptions options = options_.reader;
  if (options_.skip_invalid) options.on_invalid = [this](const auto& error) { skip(error); };
  if (file == "-") return {std::cin, name_, std::move(options)};
  return copse::TreeReader(file, std::move(options));
}

std::optional<copse::Tree> TreeSource::next() {
  while (std::optional<copse::Tree> tree = reader_.next()) {
    try {
      prepare(*tree);
      ++returned_;
      seen_word_ = seen_word_ || has_word(*tree);
      seen_child_ = seen_child_ || tree->size() > 1;
      return tree;
    } catch (const copse::Error& error) {
      if (!options_.skip_invalid) throw;
      skip(error);
    }
  }
  if (skipped_ > 0) {
    samples::note(fmt::format("{}: skipped {} of {} trees", name_, skipped_, skipped_ + returned_));
  }
  if (returned_ == 0) fail(name_, "found no {}trees", skipped_ > 0 ? "valid " : "");
  const copse::JsonKeys& keys = options_.reader.json_keys;
  const bool names_keys =
      keys.word != copse::JsonKeys().word || keys.label != copse::JsonKeys().label;
  if (!seen_child_ && (returned_ > 1 || names_keys)) {
    samples::note(fmt::format(
        "{}: found only single nodes; in JSON, --children-key names the key of their children",
        name_));
  }
  if (!seen_word_) {
    samples::note(fmt::format("{}: found no words; in JSON, --word-key names their key", name_));
  }
  return std::nullopt;
}

void TreeSource::prepare(copse::Tree& tree) const {
  if (options_.binarize) {
    tree = with_error_context(location(), [&] { return copse::binarize(tree); });
  }
  if (cell_ == Cell::binary && !tree.is_binary()) {
    fail(location(), "found {}, expected a binary tree; use --binarize or a child-sum model",
         first_irregular_node(tree));
  }
}

void TreeSource::skip(const copse::Error& error) {
  ++skipped_;
  samples::note(fmt::format("{} (skipped)", error.what()));
}

}  // namespace tree_lstm
