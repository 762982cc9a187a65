#include <array>
#include <utility>
#include <vector>

#include "io/parents.h"
#include "io/record.h"
#include "io/text.h"
#include "runtime/support/fail.h"

namespace copse::detail {

namespace {

constexpr Index kFieldCount = 10;
constexpr int kId = 0;
constexpr int kForm = 1;
constexpr int kUpos = 3;
constexpr int kHead = 6;

/// Takes the text up to `separator`, and the separator, from the front of `rest`.
std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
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
  explicit Sentence(std::string_view file) : file_(file) {}

  bool empty() const { return nodes_.empty(); }

  void add_line(std::string_view text, Index line) {
    const auto where = [&] { return location(file_, line); };
    const Index count = std::ranges::count(text, '\t') + 1;
    std::array<std::string_view, kFieldCount> fields;
    for (std::string_view& field : fields) field = trim(take_until(text, '\t'));

    if (is_range_or_decimal(fields[kId])) return;
    if (count != kFieldCount) {
      fail(where(), "found {} tab-separated field{}, expected {}", count, count == 1 ? "" : "s",
           kFieldCount);
    }
    if (parse_number<std::size_t>(fields[kId]) != nodes_.size() + 1) {
      fail(where(), "found ID {}, expected {}", quote(fields[kId]), nodes_.size() + 1);
    }
    if (fields[kForm].empty()) fail(where(), "found an empty FORM, expected a word");
    const auto head = parse_number<unsigned>(fields[kHead]);
    if (!head) fail(where(), "found HEAD {}, expected a word's ID or 0", quote(fields[kHead]));

    const std::string_view label = fields[kUpos] == "_" ? "" : fields[kUpos];
    nodes_.push_back({std::string(fields[kForm]), std::string(label)});
    parents_.push_back(Index{*head} - 1);
    lines_.push_back(line);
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
        fail(where, "found a second word with HEAD 0, expected one root");
      case Kind::no_root:
        fail(where, "found a cycle through word {} and no root, expected a word with HEAD 0",
             fault.node + 1);
      case Kind::cycle:
        fail(where, "found a cycle through word {}, expected a path to the root", fault.node + 1);
    }
  }

  std::string_view file_;
  std::vector<Tree::Node> nodes_;
  std::vector<Index> parents_;
  std::vector<Index> lines_;
};

}  // namespace

Tree parse_conllu(const Record& record) {
  Sentence sentence(record.file);
  std::string_view rest = record.text;
  for (Index line = record.line; !rest.empty(); ++line) {
    const std::string_view text = take_until(rest, '\n');
    if (!text.starts_with('#')) sentence.add_line(text, line);
  }
  if (sentence.empty()) fail(record.where(), "found a sentence without words, expected word 1");
  return sentence.finish();
}

}  // namespace copse::detail
