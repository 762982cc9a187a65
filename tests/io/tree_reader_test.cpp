#include <istream>
#include <sstream>
#include <stdexcept>
#include <streambuf>
#include <string>
#include <utility>

#include <copse/tree_reader.h>

#include "tests/io/tree_text.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace copse {

namespace {

/// Serves one text over and over, like a pipe that never ends, and then fails.
class RepeatingSource : public std::streambuf {
 public:
  RepeatingSource(std::string text, Index limit) : text_(std::move(text)), limit_(limit) {}

  Index served() const { return served_; }

 private:
  int_type underflow() override {
    if (served_ == limit_) throw std::runtime_error("the disk is gone");
    ++served_;
    setg(text_.data(), text_.data(), text_.data() + text_.size());
    return traits_type::to_int_type(text_.front());
  }

  std::string text_;
  Index limit_;
  Index served_ = 0;
};

}  // namespace

TEST_CASE("the format goes by content, not by name") {
  const TempDir directory;
  for (const std::string& text : {std::string("(X a)"), conllu_line("1", "a", "X", "0"),
                                  std::string(R"({"label": "X", "word": "a"})"),
                                  std::string(R"([{"label": "X", "word": "a"}])")}) {
    const auto trees = read_trees(write_file(directory / "trees.jsonl", "\n# note\n" + text));
    REQUIRE(trees.size() == 1);
    CHECK(outline(trees.front()) == "X:a");
  }
}

TEST_CASE("text in no format is refused") {
  CHECK_FAILS(outlines("\nsentence,label\n"),
              "in:2: found 'sentence,label', expected '(', '{', '[' or a tab-separated CoNLL-U");
  CHECK_FAILS(outlines("1 a _ X _ _ 0 _ _ _\n"), "tab-separated");
}

TEST_CASE("a given format is not second-guessed") {
  CHECK(outlines("(1 a)", {.format = TreeFormat::brackets}) == "1:a");
  CHECK_FAILS(outlines("(1 a)", {.format = TreeFormat::jsonl}), "found '(1 a)', expected '{'");
  CHECK_FAILS(outlines("{}", {.format = TreeFormat::brackets}), "found '{}', expected '('");
  CHECK_FAILS(outlines("(1 a)", {.format = TreeFormat::conllu}), "found 1 tab-separated field,");
}

TEST_CASE("an empty file has no trees") {
  CHECK(trees_in("").empty());
  CHECK(trees_in(" \n\n# nothing\n").empty());
}

TEST_CASE("a file that cannot be opened is named") {
  const TempDir directory;
  CHECK_FAILS(read_trees(directory / "absent"), "absent: cannot open: No such file");
  CHECK_FAILS(read_trees(directory.path()), "found a directory, expected a file");
}

TEST_CASE("a reader knows where the last tree began, and can be moved") {
  std::istringstream stream("\n(1\n a)\n(2 b)");
  TreeReader reader(stream, "in");
  CHECK(reader.location() == "in");
  CHECK(reader.next().has_value());
  CHECK(reader.location() == "in:2");
  TreeReader moved = std::move(reader);
  CHECK(moved.next().has_value());
  CHECK(moved.location() == "in:4");
  CHECK_FALSE(moved.next().has_value());
  CHECK_FALSE(moved.next().has_value());
}

TEST_CASE("a tree is returned without waiting for the next") {
  for (const std::string& text :
       {std::string("(1 a)\n"), std::string("{}\n"), conllu_line("1", "a", "X", "0") + "\n"}) {
    RepeatingSource source(text, 1000);
    std::istream stream(&source);
    TreeReader reader(stream, "pipe");
    for (Index count = 1; count <= 3; ++count) {
      CHECK(reader.next().has_value());
      CHECK(source.served() == count);
    }
  }
}

TEST_CASE("an unclosed tree does not draw in the rest of a stream") {
  RepeatingSource source("(1 (1 a) (1 b)\n" + repeated("(1 (1 a) (1 b))\n", 100), 1000);
  std::istream stream(&source);
  TreeReader reader(stream, "pipe");
  CHECK_FAILS(reader.next(), "pipe:1: found a tree with 1 unclosed '('");
  CHECK(source.served() == 1);
}

TEST_CASE("a read error is thrown even when bad trees are skipped") {
  RepeatingSource source("(1 a)\n", 1);
  std::istream stream(&source);
  TreeReader reader(stream, "pipe", {.on_invalid = [](const Error&) {}});
  CHECK(reader.next().has_value());
  CHECK_FAILS(reader.next(), "pipe:2: cannot read: the disk is gone");
}

}  // namespace copse
