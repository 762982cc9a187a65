#include <string>

#include <copse/tree.h>

#include "tests/io/tree_text.h"
#include "tests/support/errors.h"

namespace copse {

namespace {

std::string binarized(const std::string& text) {
  const Tree tree = binarize(trees_in(text).at(0));
  CHECK(tree.is_binary());
  return outline(tree);
}

}  // namespace

TEST_CASE("binarize leaves a binary tree as it is") {
  const Tree tree = trees_in("(4 (3 (2 very) (3 good)) (2 film))").at(0);
  CHECK(binarize(tree) == tree);
}

TEST_CASE("binarize folds children from the left") {
  CHECK(binarized("(S (A a) (B b) (C c) (D d))") == "S(((A:a B:b) C:c) D:d)");
}

TEST_CASE("binarize collapses a unary chain under its highest label") {
  CHECK(binarized("(S (VP (V go)))") == "S:go");
  CHECK(binarized(R"({"children": [{"label": "V", "word": "go"}]})") == "V:go");
}

TEST_CASE("binarize places a head among its dependents in sentence order") {
  CHECK(binarized(conllu_line("1", "dogs", "N", "2") + conllu_line("2", "chase", "V", "0") +
                  conllu_line("3", "cars", "N", "2")) == "V((N:dogs :chase) N:cars)");
}

TEST_CASE("binarize places any other inner word after the children") {
  CHECK(binarized(R"({"word": "max", "label": 9, "children": [{"word": "2"}, {"word": "9"}]})") ==
        "9((:2 :9) :max)");
}

TEST_CASE("binarize drops subtrees without a word") {
  CHECK(binarized(R"({"children": [{"children": [{}]}, {"word": "a"}, {"word": "b"}]})") ==
        "(:a :b)");
  CHECK_FAILS(binarized(R"({"children": [{"label": 1}]})"), "found a tree without words");
  CHECK_FAILS(binarize(Tree()), "expected one root");
}

}  // namespace copse
