#include <algorithm>
#include <vector>

#include <copse/tree_reader.h>
#include <copse/vocabulary.h>

#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace copse {

TEST_CASE("the treebanks have the right numbers of trees and nodes") {
  struct Treebank {
    const char* file;
    Index trees;
    Index nodes;
  };
  for (const Treebank& treebank : {Treebank{"sst/train.txt", 8'544, 318'582},
                                   {"sst/dev.txt", 1'101, 41'447},
                                   {"gum/GUM_academic_theropod.ptb", 41, 2'351},
                                   {"gum/GUM_news_nasa.ptb", 50, 2'249},
                                   {"gum/GUM_voyage_athens.ptb", 41, 1'804},
                                   {"ewt/train-part.conllu", 1'868, 33'523},
                                   {"ewt/dev-part.conllu", 1'202, 15'380}}) {
    const auto path = data_file(treebank.file);
    if (!path) return;
    CAPTURE(*path);
    const std::vector<Tree> trees = read_trees(*path);
    Index nodes = 0;
    for (const Tree& tree : trees) nodes += tree.size();
    CHECK(std::ssize(trees) == treebank.trees);
    CHECK(nodes == treebank.nodes);
    CHECK(std::ranges::all_of(trees, [](const Tree& tree) { return binarize(tree).is_binary(); }));
  }
}

TEST_CASE("the sentiment treebank has the right words and depth") {
  const auto path = data_file("sst/train.txt");
  if (!path) return;
  const std::vector<Tree> trees = read_trees(*path);
  Vocabulary words;
  Index leaves = 0;
  Index depth = 0;
  for (const Tree& tree : trees) {
    depth = std::max(depth, tree.depth());
    for (Index node = 0; node < tree.size(); ++node) {
      if (!tree.children(node).empty()) continue;
      ++leaves;
      words.add(tree[node].word);
    }
  }
  CHECK(std::ranges::all_of(trees, &Tree::is_binary));
  CHECK(leaves == 163'563);
  CHECK(words.size() == 18'280);
  CHECK(depth == 30);
}

}  // namespace copse
