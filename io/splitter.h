#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <copse/tree_reader.h>

#include "io/input.h"
#include "io/record.h"

namespace copse::detail {

/// Cuts a stream into the texts of single trees. Doing so before parsing is what confines an
/// error to its tree: the place to resume is known whatever the parser makes of the text.
class Splitter {
 public:
  Splitter(std::streambuf* source, std::string name, TreeFormat format);

  const std::string& name() const { return input_.name(); }
  /// `automatic` until the first tree has been seen.
  TreeFormat format() const { return format_; }

  /// The next tree's text, or nothing at the end. A malformed tree is returned like any other: it
  /// throws only if the stream itself cannot be read.
  std::optional<Record> next();

 private:
  /// How the file lays out a tree that spans lines, as learnt from the trees so far.
  enum class Layout {
    unknown,
    unindented,  // a child may start a line with no more indentation than its tree
    indented,    // children are indented, so such a line starts the next tree
  };

  bool in_array() const { return open_arrays_ > 0; }
  void skip_separators();
  /// Whether a line that starts like a comment is a word of CoNLL-U Plus.
  bool is_at_word();
  void take_comment();
  TreeFormat detect_format();
  std::string take_stray_text(std::string_view expected);
  std::string take_sentence();
  void take_tree(Record& record);
  /// Returns whether the tree was closed.
  bool take_balanced(std::string& text);
  std::size_t find_spare_closer(Index margin);

  Input input_;
  TreeFormat format_;
  Layout layout_ = Layout::unknown;
  std::string columns_;          // see `Record::columns`
  std::size_t searched_to_ = 0;  // no spare closing bracket comes before this offset
  bool started_ = false;
  bool has_read_tree_ = false;
  Index open_arrays_ = 0;  // how many JSON arrays are around the next tree
};

}  // namespace copse::detail
