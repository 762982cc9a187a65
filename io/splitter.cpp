#include "io/splitter.h"

#include <utility>

#include <fmt/format.h>

#include "io/text.h"

namespace copse::detail {

namespace {

// A tree that lacks a closing bracket would take all later trees as its children. So the splitter
// watches for lines that could start the next tree, and rewinds to the first if the tree turns out
// to be unclosed:
//
//     (3 (2 good) (2 film)     <- lacks a ')', and is returned alone for the parser to refuse
//     (1 (2 dull) (2 plot))    <- reading resumes here

/// How many complete, unindented trees an open one may take as children before it counts as
/// unclosed, when there is no other evidence. It bounds the memory that a damaged tree can cost.
constexpr Index kMostAbsorbed = 65536;
/// The same limit for a file's first tree, if the file looks as if it has a tree per line.
constexpr Index kMostAbsorbedByFirst = 8;
/// After rewinding this many bytes for an unclosed tree, the layout is taken to be `indented`.
constexpr std::size_t kLongLookAhead = 4096;
/// How many bytes after a tree are searched for a closing bracket that is left over from it.
constexpr std::size_t kLongestRemainder = std::size_t{1} << 20U;

/// What starts each line of the copyright notice in the Penn Treebank's files.
constexpr std::string_view kBanner = "*x*";

/// The names in a comment "# global.columns = ID FORM ...". Empty for any other line.
std::string_view declared_columns(std::string_view line) {
  if (!line.starts_with('#')) return {};
  line.remove_prefix(1);
  return trim(take_until(line, '=')) == "global.columns" ? trim(line) : std::string_view();
}

/// Follows the depth of parentheses, or of JSON braces outside strings, a byte at a time.
class Nesting {
 public:
  explicit Nesting(bool json) : json_(json) {}

  char opener() const { return json_ ? '{' : '('; }
  Index depth() const { return depth_; }
  bool is_outside() const { return depth_ == 0 && !in_string_; }
  /// The number of nodes closed so far.
  Index closed() const { return closed_; }
  /// Whether the grammar allows a child to start here.
  bool admits_child() const { return !json_ || last_ == '[' || last_ == ',' || last_ == ':'; }

  void feed(char c) {
    if (in_string_) {
      // A string cannot span lines, so a lost quote does no harm beyond its own.
      in_string_ = c != '\n' && (escaped_ || c != '"');
      escaped_ = in_string_ && !escaped_ && c == '\\';
      return;
    }
    if (c == opener()) {
      ++depth_;
    } else if (c == (json_ ? '}' : ')')) {
      --depth_;
      ++closed_;
    }
    in_string_ = json_ && c == '"';
    if (!is_space(c)) last_ = c;
  }

 private:
  bool json_;
  Index depth_ = 0;
  Index closed_ = 0;
  char last_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

/// A line inside an open tree that starts with an opening bracket and is indented no further than
/// the tree itself. It is either a child or, if a bracket is missing above, the next tree.
struct UnindentedLine {
  std::size_t offset;
  Input::Position position;
  Index depth;
  Index closed;
};

}  // namespace

Splitter::Splitter(std::streambuf* source, std::string name, TreeFormat format)
    : input_(source, std::move(name)), format_(format) {}

std::optional<Record> Splitter::next() {
  if (!std::exchange(started_, true)) input_.begin_text();
  input_.begin_record();
  skip_separators();
  if (format_ == TreeFormat::automatic) {
    format_ = detect_format();
    skip_separators();
  }

  Record record{.file = name(), .line = input_.position().line, .columns = columns_};
  const int first = input_.peek();
  if (first == Input::kEnd) {
    if (std::exchange(open_arrays_, 0) == 0) return std::nullopt;
    record.problem = "found the end of the file, expected ']' to close the array of trees";
  } else if (format_ == TreeFormat::automatic) {
    record.problem = take_stray_text("'(', '{', '[' or a tab-separated CoNLL-U line");
  } else if (format_ == TreeFormat::conllu) {
    record.text = take_sentence();
  } else if (first == (format_ == TreeFormat::jsonl ? '{' : '(')) {
    take_tree(record);
  } else {
    record.problem = take_stray_text(format_ == TreeFormat::jsonl ? "'{'" : "'('");
  }
  return record;
}

void Splitter::skip_separators() {
  const bool json = format_ == TreeFormat::jsonl;
  while (true) {
    input_.skip_space();
    const int c = input_.peek();
    if ((c == '#' || input_.starts_with(kBanner)) && !is_at_word()) {
      take_comment();
    } else if (json && c == ',') {
      input_.get();
    } else if (json && (c == '[' || (c == ']' && in_array()))) {
      open_arrays_ += input_.get() == '[' ? 1 : -1;
    } else {
      return;
    }
  }
}

bool Splitter::is_at_word() {
  if (starts_with_id(columns_)) return false;
  for (std::size_t ahead = 0;; ++ahead) {
    const int c = input_.peek(ahead);
    if (c == '\t' || c == '\n' || c == Input::kEnd) return c == '\t';
  }
}

void Splitter::take_comment() {
  const std::string_view columns = declared_columns(input_.get_line());
  if (!columns.empty()) columns_ = columns;
}

TreeFormat Splitter::detect_format() {
  if (!columns_.empty()) return TreeFormat::conllu;
  const int first = input_.peek();
  if (first == '(') return TreeFormat::brackets;
  if (first == '{' || first == '[') return TreeFormat::jsonl;
  if (!is_digit(first)) return TreeFormat::automatic;

  const auto is_in_id = [](int c) { return is_digit(c) || c == '-' || c == '.'; };
  std::size_t id_length = 1;
  while (is_in_id(input_.peek(id_length))) ++id_length;
  return input_.peek(id_length) == '\t' ? TreeFormat::conllu : TreeFormat::automatic;
}

std::string Splitter::take_stray_text(std::string_view expected) {
  // Stray text at the start of a line may be a tree that lost its first bracket. Its children must
  // not pass for trees, so the whole line is skipped. Elsewhere, skipping stops at the next tree.
  const bool whole_line = input_.position().at_line_start && input_.peek() != ')';
  const auto ends_text = [&](int c) {
    if (c == Input::kEnd || c == '\n') return true;
    if (whole_line) return false;
    return format_ == TreeFormat::jsonl ? c == '{' || (in_array() && c == ']') : c == '(';
  };
  constexpr std::size_t kKept = 200;
  std::string text;
  do {
    const char c = input_.get();
    if (text.size() < kKept) text += c;
  } while (!ends_text(input_.peek()));
  return fmt::format("found {}, expected {}", quote(trim(text)), expected);
}

std::string Splitter::take_sentence() {
  std::string text;
  bool past_first_word = false;
  // Word 1 starts a new sentence even where the blank line before it was lost.
  while (!(past_first_word && starts_with_id(columns_) && input_.starts_with("1\t"))) {
    if (input_.starts_with("# global.columns")) break;
    const std::string_view whole = input_.get_line();
    if (trim(whole).empty()) break;
    const std::string_view line(trim(whole).begin(), whole.end());  // Its last field may be empty.
    past_first_word |= line.starts_with("2\t") || (line.starts_with('#') && !text.empty());
    text.append(line).push_back('\n');
  }
  return text;
}

// A closing bracket too many, as in a smiley, ends a tree early. Neither that part nor the ones
// that follow may pass for trees:
//
//     (S (SYM :-)) (VP (VBP agree)))
//     ------------ ----------------^   two fragments, and the bracket that gives them away
void Splitter::take_tree(Record& record) {
  const Input::Position start = input_.position();
  if (!take_balanced(record.text)) return;
  // In an array on one line, nothing would tell this tree's fragments from the trees after it.
  if ((in_array() && !start.at_line_start) || input_.offset() <= searched_to_) return;
  const std::size_t remainder = find_spare_closer(start.indent);
  if (remainder == 0) return;
  char closer = 0;
  for (std::size_t i = 0; i < remainder; ++i) closer = input_.get();
  record.problem =
      fmt::format("found a tree with a spare '{}', expected brackets that match", closer);
}

// Searches what could still belong to the tree just taken: the rest of its line, and the lines
// after it that are indented beyond `margin`. Returns how far that is up to the last spare closing
// bracket, or 0 if there is none. Outside brackets it waits for nothing, so that a tree from a pipe
// is returned at once.
std::size_t Splitter::find_spare_closer(Index margin) {
  const bool json = format_ == TreeFormat::jsonl;
  Nesting nesting(json);
  std::size_t found = 0;
  std::optional<Index> indent;  // Of the present line, while it has had only white space.
  bool in_comment = false;
  for (std::size_t ahead = 0; ahead < kLongestRemainder; ++ahead) {
    const int c = nesting.depth() > 0 ? input_.peek(ahead) : input_.peek_arrived(ahead);
    if (c == Input::kEnd) break;
    if (c == '\n') {
      indent = 0;
    } else if (indent && is_space(c)) {
      ++*indent;
    } else if (indent && *std::exchange(indent, std::nullopt) <= margin) {
      break;
    }
    in_comment = c != '\n' && (in_comment || (c == '#' && nesting.is_outside()));
    if (!in_comment) nesting.feed(static_cast<char>(c));
    if (nesting.depth() < 0) {
      found = ahead + 1;
      nesting = Nesting(json);
    }
    if (nesting.depth() == 0) searched_to_ = input_.offset() + ahead + 1;
  }
  return found;
}

bool Splitter::take_balanced(std::string& text) {
  const bool json = format_ == TreeFormat::jsonl;
  const Index margin = input_.position().indent;
  Nesting nesting(json);
  std::optional<UnindentedLine> first;
  std::optional<UnindentedLine> latest;
  Index absorbed = 0;

  // Decides, at an unindented line, whether the open tree has lost a closing bracket.
  const auto is_unclosed = [&] {
    const UnindentedLine line{text.size(), input_.position(), nesting.depth(), nesting.closed()};
    if (!first) first = line;
    const bool follows_whole_tree =
        latest && latest->depth == line.depth && line.closed - latest->closed > 1;
    latest = line;
    if (layout_ == Layout::indented || !nesting.admits_child()) return true;
    if (!follows_whole_tree) return false;
    ++absorbed;
    // In a file with a tree per line, a spare ')' further down must not join the lines between.
    const bool looks_like_list =
        !json && layout_ == Layout::unknown && first->closed > 0 && first->depth == line.depth;
    if (looks_like_list) return has_read_tree_ || absorbed > kMostAbsorbedByFirst;
    return absorbed > kMostAbsorbed;
  };

  for (int c = input_.peek(); c != Input::kEnd; c = input_.peek()) {
    const Input::Position& position = input_.position();
    const bool is_unindented = position.at_line_start && position.indent <= margin;
    if (is_unindented && c == nesting.opener() && !text.empty() && is_unclosed()) break;
    text += input_.get();
    nesting.feed(text.back());
    if (nesting.depth() == 0) {
      if (first) layout_ = Layout::unindented;
      has_read_tree_ = true;
      return true;
    }
  }

  if (!first) {
    open_arrays_ = 0;  // the file ends inside this tree, so do not also report a missing ']'
    return false;
  }
  // Knowing the layout spares later bad trees the look-ahead, which would take quadratic time.
  if (layout_ == Layout::unknown && text.size() - first->offset > kLongLookAhead) {
    layout_ = Layout::indented;
  }
  input_.unread(std::string_view(text).substr(first->offset), first->position);
  text.resize(first->offset);
  return false;
}

}  // namespace copse::detail
