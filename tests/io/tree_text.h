#pragma once

#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <copse/tree_reader.h>

namespace copse {

/// Spells a tree as `label:word(child child)`, leaving out the parts that a node lacks.
inline std::string outline(const Tree& tree) {
  std::vector<std::string> texts;
  for (Index node = 0; node < tree.size(); ++node) {
    std::string text = tree[node].label;
    if (!tree[node].word.empty()) text += ":" + tree[node].word;
    char separator = '(';
    for (const Index child : tree.children(node)) {
      text += std::exchange(separator, ' ') + texts[child];
    }
    texts.push_back(tree.children(node).empty() ? text : text + ")");
  }
  return texts[tree.root()];
}

/// Reads `text` as a file named "in".
inline std::vector<Tree> trees_in(const std::string& text, ReadOptions options = {}) {
  std::istringstream stream(text);
  TreeReader reader(stream, "in", std::move(options));
  std::vector<Tree> trees;
  while (auto tree = reader.next()) trees.push_back(std::move(*tree));
  return trees;
}

/// The outlines of the trees in `text`, joined by " | ".
inline std::string outlines(const std::string& text, ReadOptions options = {}) {
  std::string joined;
  std::string_view separator;
  for (const Tree& tree : trees_in(text, std::move(options))) {
    joined.append(std::exchange(separator, " | ")).append(outline(tree));
  }
  return joined;
}

inline std::string conllu_line(std::string_view id, std::string_view form, std::string_view upos,
                               std::string_view head) {
  std::ostringstream line;
  line << id << '\t' << form << "\t_\t" << upos << "\t_\t_\t" << head << "\t_\t_\t_\n";
  return line.str();
}

inline std::string repeated(std::string_view text, Index count) {
  std::string result;
  for (Index i = 0; i < count; ++i) result += text;
  return result;
}

}  // namespace copse
