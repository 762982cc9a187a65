#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "io/parents.h"
#include "io/record.h"
#include "io/text.h"
#include "runtime/support/fail.h"

namespace copse::detail {

namespace {

/// Where a line has the fields that make a tree. It may do without IDs and labels.
struct Columns {
  std::size_t count = 10;
  std::optional<std::size_t> id = 0, upos = 3;
  std::size_t form = 1, head = 6;
};

Columns columns_of(const Record& record) {
  if (record.columns.empty()) return {};
  std::vector<std::string_view> names;
  split_at_spaces(record.columns, names);
  const auto find = [&](std::string_view name) -> std::optional<std::size_t> {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) return std::nullopt;
    return found - names.begin();
  };
  const auto form = find("FORM"), head = find("HEAD");
  if (!form || !head) {
    fail(record.where(), "found the global.columns {}, expected FORM and HEAD among them",
         quote(record.columns));
  }
  return {names.size(), find("ID"), find("UPOS"), *form, *head};
}

/// Whether an ID is that of a multiword token (`3-4`) or an empty node (`5.1`).
bool is_range_or_decimal(std::string_view id) {
  const std::size_t mark = id.find_first_of("-.");
  return mark != std::string_view::npos && parse_number<unsigned>(id.substr(0, mark)) &&
         parse_number<unsigned>(id.substr(mark + 1));
}

/// The words of a sentence, gathered line by line.
class Sentence {
 public:
  explicit Sentence(const Record& record)
      : file_(record.file), columns_(columns_of(record)), fields_(columns_.count) {}

  bool empty() const { return nodes_.empty(); }

  void add_line(std::string_view text, Index line) {
    const auto where = [&] { return location(file_, line); };
    // Tabs at the end of a line may be empty fields, or only white space.
    const std::size_t most = std::ranges::count(text, '\t') + 1;
    const std::size_t least = std::ranges::count(trim(text), '\t') + 1;
    for (std::string_view& field : fields_) field = trim(take_until(text, '\t'));

    if (columns_.id && is_range_or_decimal(fields_[*columns_.id])) return;
    if (const std::size_t count = std::clamp(columns_.count, least, most);
        count != columns_.count) {
      fail(where(), "found {} tab-separated field{}, expected {}", count, count == 1 ? "" : "s",
           columns_.count);
    }
    if (columns_.id && parse_number<std::size_t>(fields_[*columns_.id]) != nodes_.size() + 1) {
      fail(where(), "found ID {}, expected {}", quote(fields_[*columns_.id]), nodes_.size() + 1);
    }
    const std::string_view form = fields_[columns_.form];
    if (form.empty()) fail(where(), "found an empty FORM, expected a word");
    const auto head = parse_number<unsigned>(fields_[columns_.head]);
    if (!head) {
      fail(where(), "found HEAD {}, expected a word's ID or 0", quote(fields_[columns_.head]));
    }

    const std::string_view upos = columns_.upos ? fields_[*columns_.upos] : "_";
    nodes_.push_back({std::string(form), std::string(upos == "_" ? "" : upos)});
    parents_.push_back(Index{*head} - 1);
    lines_.push_back(line);
  }

  /// Makes every root but the first a child of the first.
  void join_roots() {
    const auto first = std::ranges::find(parents_, -1);
    if (first == parents_.end()) return;
    std::replace(first + 1, parents_.end(), Index{-1}, Index{first - parents_.begin()});
  }

  Tree finish() {
    if (const auto fault = find_fault(parents_)) refuse(*fault);
    return Tree::from_parents(parents_, std::move(nodes_));
  }

 private:
  void refuse(const ParentFault& fault) const {
    const std::string where = location(file_, lines_[fault.node]);
    switch (fault.kind) {
      using Kind = ParentFault::Kind;
      case Kind::out_of_range:
        fail(where, "found HEAD {}, expected 0 to {}", parents_[fault.node] + 1, parents_.size());
      case Kind::second_root:
        fail(where,
             "found a second word with HEAD 0, expected one root; ReadOptions::join_roots "
             "(--join-roots) joins them");
      case Kind::no_root:
        fail(where, "found a cycle through word {} and no root, expected a word with HEAD 0",
             fault.node + 1);
      case Kind::cycle:
        fail(where, "found a cycle through word {}, expected a path to the root", fault.node + 1);
    }
  }

  std::string_view file_;
  Columns columns_;
  std::vector<std::string_view> fields_;
  std::vector<Tree::Node> nodes_;
  std::vector<Index> parents_;
  std::vector<Index> lines_;
};

}  // namespace

Tree parse_conllu(const Record& record, const ReadOptions& options) {
  Sentence sentence(record);
  std::string_view rest = record.text;
  for (Index line = record.line; !rest.empty(); ++line) {
    const std::string_view text = take_until(rest, '\n');
    const bool is_comment = text.starts_with('#') && (starts_with_id(record.columns) ||
                                                      text.find('\t') == std::string_view::npos);
    if (!is_comment) sentence.add_line(text, line);
  }
  if (sentence.empty()) fail(record.where(), "found a sentence without words, expected word 1");
  if (options.join_roots) sentence.join_roots();
  return sentence.finish();
}

}  // namespace copse::detail
