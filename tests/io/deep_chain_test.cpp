#include <span>
#include <string>
#include <vector>

#include <copse/fold.h>
#include <copse/tree_reader.h>

#include "tests/io/tree_text.h"
#include "tests/support/errors.h"

namespace copse {

namespace {

constexpr Index kDepth = 100'000;

void check_chain(const std::string& text) {
  const std::vector<Tree> trees = trees_in(text);
  REQUIRE(trees.size() == 1);
  CHECK(trees.front().size() == kDepth);
  CHECK(trees.front().depth() == kDepth);
  CHECK(binarize(trees.front()).is_binary());
}

}  // namespace

TEST_CASE("a deep chain of brackets is read") {
  check_chain(repeated("(1 ", kDepth) + "a" + repeated(")", kDepth));
  check_chain(repeated("(1\n", kDepth) + "a" + repeated(")\n", kDepth));
}

TEST_CASE("a deep chain of JSON is read") {
  check_chain(repeated(R"({"word": "a", "children": [)", kDepth) + repeated("]}", kDepth));
  CHECK(outlines(R"({"word": "a", "x": )" + repeated("[", kDepth) + repeated("]", kDepth) + "}") ==
        ":a");
}

TEST_CASE("a deep chain of CoNLL-U is read") {
  std::string text;
  for (Index id = 1; id <= kDepth; ++id) {
    text += conllu_line(std::to_string(id), "a", "X", std::to_string(id == kDepth ? 0 : id + 1));
  }
  check_chain(text);
}

TEST_CASE("a deep chain that is never closed is an error") {
  CHECK_FAILS(outlines(repeated("(1 ", kDepth)), "in:1: found a tree with 100000 unclosed '('");
  CHECK_FAILS(outlines(repeated(R"({"children": [)", kDepth)), "in:1: found invalid JSON");
}

TEST_CASE("a deep chain is folded") {
  const auto below = [](Index node) { return std::vector<Index>(node < kDepth ? 1 : 0, node + 1); };
  const auto height = [](Index, std::span<Index> parts) {
    return parts.empty() ? 1 : parts[0] + 1;
  };
  CHECK(fold<Index>(Index{1}, below, height) == kDepth);
}

}  // namespace copse
