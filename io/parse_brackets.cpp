#include <algorithm>
#include <utility>

#include "io/record.h"
#include "io/text.h"
#include "io/tree_builder.h"
#include "runtime/support/fail.h"

namespace copse::detail {

namespace {

/// Takes a bracket or a run of other text from the front of `rest`. Empty at the end.
std::string_view take_token(std::string_view& rest) {
  while (!rest.empty() && is_space(rest.front())) rest.remove_prefix(1);
  const auto is_break = [](char c) { return c == '(' || c == ')' || is_space(c); };
  const auto length = std::ranges::find_if(rest, is_break) - rest.begin();
  const std::string_view token = rest.substr(0, std::max<std::size_t>(length, 1));
  rest.remove_prefix(token.size());
  return token;
}

}  // namespace

Tree parse_brackets(const Record& record, const ReadOptions& options) {
  TreeBuilder builder;
  std::string_view rest = record.text;
  builder.open();
  take_token(rest);
  bool after_child = false;  // Also after one that was dropped.

  while (builder.depth() > 0) {
    const std::string_view token = take_token(rest);
    if (token.empty()) {
      fail(record.where(),
           "found a tree with {} unclosed '(', expected ')' or an indented line to continue it",
           builder.depth());
    }
    const auto refuse = [&](std::string_view expected) {
      fail(record.where(token.data() - record.text.data()), "found {}, expected {}", quote(token),
           expected);
    };

    Tree::Node& node = builder.node();
    const bool has_children = std::exchange(after_child, token == ")");
    if (token == ")") {
      if (node.word.empty() && !has_children) {
        refuse(node.label.empty() ? "a label or '('" : "a word or '(' after " + quote(node.label));
      }
      // The Penn Treebank's unlabelled outer bracket is not a node.
      if (builder.depth() == 1 && node.label.empty() && builder.child_count() == 1) break;
      const bool is_trace = has_children ? builder.child_count() == 0 : node.label == "-NONE-";
      if (!options.drop_traces || !is_trace) {
        builder.close();
      } else if (builder.depth() > 1) {
        builder.discard();
      } else {
        fail(record.where(), "found a tree of nothing but traces, expected a word");
      }
    } else if (!node.word.empty()) {
      refuse("')' after the word " + quote(node.word));
    } else if (token == "(") {
      builder.open();
    } else if (has_children) {
      refuse("'(' or ')' after a child");
    } else {
      (node.label.empty() ? node.label : node.word) = token;
    }
  }
  return builder.finish();
}

}  // namespace copse::detail
