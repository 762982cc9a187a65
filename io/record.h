#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include <copse/tree_reader.h>

#include "io/input.h"

namespace copse::detail {

/// The unparsed text of one tree, which may be malformed, and where it starts.
struct Record {
  std::string_view file;
  Index line = 0;
  std::string text;
  /// Set instead of `text` for input that is no tree at all: "found X, expected Y".
  std::string problem;
  /// The names that the file's latest `# global.columns` has given, if it has had one.
  std::string_view columns;

  /// "FILE:LINE" of a byte of `text`. It takes linear time, so it is for errors only.
  std::string where(std::size_t offset = 0) const {
    return location(file, line + std::ranges::count(text.substr(0, offset), '\n'));
  }
};

/// Whether a CoNLL line starts with its ID. If not, it may start with a word such as "#win", and
/// only a line without a tab is a comment.
inline bool starts_with_id(std::string_view columns) {
  return columns.empty() || columns.starts_with("ID");
}

// The parsers never touch the stream, so an error from one concerns only that tree, which can be
// skipped.
Tree parse_brackets(const Record& record, const ReadOptions& options);
Tree parse_conllu(const Record& record, const ReadOptions& options);
Tree parse_json(const Record& record, const ReadOptions& options);

}  // namespace copse::detail
