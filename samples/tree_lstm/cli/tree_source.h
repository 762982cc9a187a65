#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <copse/tree_reader.h>

#include "samples/tree_lstm/cli/options.h"

namespace tree_lstm {

/// The trees of a file or of standard input, one at a time, as the options want them.
class TreeSource {
 public:
  /// A tree that `cell` cannot take counts as a bad one.
  TreeSource(const std::filesystem::path& file, InputOptions options,
             std::optional<Cell> cell = std::nullopt);
  TreeSource(const TreeSource&) = delete;
  TreeSource& operator=(const TreeSource&) = delete;

  /// The next tree, or nothing at the end. Throws on a bad tree unless those are skipped, and if
  /// the whole input has no valid tree.
  std::optional<copse::Tree> next();

  const std::string& name() const { return name_; }
  /// "FILE:LINE" of the tree last returned.
  std::string location() const { return reader_.location(); }
  Index skipped() const { return skipped_; }

 private:
  copse::TreeReader open(const std::filesystem::path& file);
  void prepare(copse::Tree& tree) const;
  void skip(const copse::Error& error);

  std::string name_;
  InputOptions options_;
  std::optional<Cell> cell_;
  Index returned_ = 0;
  Index skipped_ = 0;
  bool seen_word_ = false, seen_child_ = false;
  copse::TreeReader reader_;
};

}  // namespace tree_lstm
