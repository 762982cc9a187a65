#include "bench/treebank.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <stdexcept>
#include <string>

namespace bench {

Treebank read_treebank(const std::filesystem::path& path, int limit) {
  constexpr int kAny = std::numeric_limits<int>::max();
  std::ifstream file(path);
  const auto next = [&](int least, int most) {
    int value = 0;
    if (file >> value && value >= least && value <= most) return value;
    throw std::runtime_error(path.string() + ": expected an integer from " + std::to_string(least) +
                             " to " + std::to_string(most));
  };

  const int words = next(1, kAny);
  Treebank treebank{.labels = next(1, kAny)};
  treebank.trees.resize(std::min(next(1, kAny), limit));
  for (int word = 0; word < words; ++word) {
    std::string& spelling = treebank.spellings.emplace_back();
    for (int left = next(1, kAny); left > 0; --left) spelling += static_cast<char>(next(0, 255));
  }
  for (Tree& tree : treebank.trees) {
    const int size = next(1, kAny);
    for (int index = 0; index < size; ++index) {
      Node node{.word = next(-1, words - 1), .label = next(0, treebank.labels - 1)};
      const auto next_child = [&] { return node.is_leaf() ? next(-1, -1) : next(0, index - 1); };
      node.left = next_child();
      node.right = next_child();
      node.leaves = node.is_leaf() ? 1 : tree[node.left].leaves + tree[node.right].leaves;
      node.is_root = index == size - 1;
      tree.push_back(node);
    }
  }
  return treebank;
}

}  // namespace bench
