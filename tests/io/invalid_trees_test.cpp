#include <sstream>
#include <string>

#include <copse/tree_reader.h>

#include "tests/io/tree_text.h"
#include "tests/support/errors.h"

namespace copse {

namespace {

/// The outlines of the good trees, and then the location of each bad one.
std::string skipping(const std::string& text) {
  std::string locations;
  const auto note = [&](const Error& error) {
    const std::string message = error.what();
    locations += " ! " + message.substr(0, message.find(": found"));
  };
  const std::string good = outlines(text, {.on_invalid = note});
  return good + locations;
}

}  // namespace

TEST_CASE("reading carries on after an error") {
  std::istringstream stream("(1 a b)\n(2 c)\n");
  TreeReader reader(stream, "in");
  CHECK_FAILS(reader.next(), "in:1: found 'b'");
  CHECK(reader.next() == trees_in("(2 c)").at(0));
}

TEST_CASE("a bad bracketed tree costs only itself") {
  CHECK(skipping("(1 a)\n(2 (2 b c))\n(3 d)") == "1:a | 3:d ! in:2");
  CHECK(skipping("(1 (1 a) (1 b)\n(2 c)\n(3 (3 d) (3 e))") == "2:c | 3(3:d 3:e) ! in:1");
  CHECK(skipping("(1 a)\n2 (2 b) (2 c))\n(3 d)") == "1:a | 3:d ! in:2");
  CHECK(skipping("(S\n  (A a)\n  (B b)\n(S\n  (C c))") == "S(C:c) ! in:1");
  CHECK(skipping("title\n(1 a)\n(2 \xE9)\n(3 c)") == "1:a | 3:c ! in:1 ! in:3");
}

TEST_CASE("a missing bracket and a spare one do not join the trees between them") {
  const std::string unclosed = "(0 (0 x) (0 y)\n";
  const std::string good = "(1 (1 a) (1 b))\n";
  CHECK(skipping("(2 c)\n" + unclosed + good + "(3 d))\n") == "2:c | 1(1:a 1:b) ! in:2 ! in:4");
  CHECK_FAILS(outlines(unclosed + repeated(good, 20) + "(3 d))\n"), "in:1: found a tree with 1");
}

TEST_CASE("no part of a tree with a spare closing bracket passes for a tree") {
  CHECK(skipping("(S (NP (PRP We)) (SYM :-)) (VP (VBP agree)) (NP (NN today)))\n(1 a)") ==
        "1:a ! in:1");
  CHECK(skipping("(1 a)\n(S (SYM :-))\n  (VP (V go))\n  (N home))\n(2 b)") == "1:a | 2:b ! in:2");
  CHECK(skipping("{\"children\": [{}]}, {\"word\": \"b\"}]}\n{\"word\": \"a\"}") == ":a ! in:1");
  CHECK(skipping("(1 a) (2 b) # :-)\n(3 c)") == "1:a | 2:b | 3:c");
}

TEST_CASE("a bad CoNLL-U sentence costs only itself") {
  const std::string good = conllu_line("1", "a", "X", "0") + "\n";
  const std::string cycle =
      conllu_line("1", "b", "X", "2") + conllu_line("2", "c", "X", "1") + "\n";
  CHECK(skipping(good + cycle + good + "1\tshort\n\n" + good) == "X:a | X:a | X:a ! in:3 ! in:8");
}

TEST_CASE("a bad JSON tree costs only itself") {
  const std::string good = "{\"word\": \"a\"}\n";
  for (const char* bad :
       {R"({"word": "b")", R"({"word": "b})", R"({"children": [)", R"({"word": b})",
        R"({"children": [{"word": "b"},)", R"("children": [{}]})"}) {
    CAPTURE(bad);
    std::string text = good;
    text.append(bad).append("\n").append(good).append(good);
    CHECK(skipping(text) == ":a | :a | :a ! in:2");
  }
  CHECK(skipping(R"([{"word": "a"}, {"word": []}, 5, {"word": "b"}])") == ":a | :b ! in:1 ! in:1");
}

TEST_CASE("a file of nothing but unclosed trees is skipped in linear time") {
  constexpr Index kCount = 50'000;
  Index skipped = 0;
  const auto count = [&](const Error&) { ++skipped; };
  CHECK(trees_in(repeated("(1 (1 a) (1 b)\n", kCount), {.on_invalid = count}).empty());
  CHECK(skipped == kCount);
}

}  // namespace copse
