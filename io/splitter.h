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
  Splitter(std::istream& stream, std::string name, TreeFormat format);

  const std::string& name() const { return input_.name(); }
  /// `automatic` until the first tree has been seen.
  TreeFormat format() const { return format_; }

  /// Throws only for faults of the whole stream.
  std::optional<Record> next();

 private:
  /// How the file sets out a tree that spans lines.
  enum class Layout {
    unknown,
    flush,     // a whole tree had a line that started with an unindented child
    indented,  // such a line has turned out to be the next tree
  };

  void skip_separators();
  TreeFormat detect_format();
  std::string take_stray_text(std::string_view expected);
  std::string take_sentence();
  std::string take_nested();

  Input input_;
  TreeFormat format_;
  Layout layout_ = Layout::unknown;
  bool started_ = false;
  bool has_read_tree_ = false;
  bool in_array_ = false;  // of JSON trees
};

}  // namespace copse::detail
