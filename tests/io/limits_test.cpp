#include <istream>
#include <sstream>

#include <copse/tree_reader.h>
#include <copse/word_vectors.h>

#include "tests/support/errors.h"

namespace copse {
namespace {

/// A start, and then one piece for ever.
class Endless : public std::streambuf {
 public:
  Endless(std::string start, const std::string& piece) : start_(std::move(start)) {
    while (pieces_.size() < 8192) pieces_ += piece;
    show(start_);
  }

 private:
  void show(std::string& text) { setg(text.data(), text.data(), text.data() + text.size()); }
  int_type underflow() override {
    show(pieces_);
    return pieces_.front();
  }

  std::string start_, pieces_;
};

TEST_CASE("a word may have a mebibyte, and no more") {
  const std::string word(1 << 20, 'x');
  std::istringstream text("(1 " + word + ")\n(1 " + word + "x)\n(1 after)");
  TreeReader reader(text, "in", {.on_invalid = [](const Error&) {}});
  CHECK(reader.next().value()[0].word == word);
  CHECK_FAILS(reader.next(), "in:2: found a token of over 1048576 bytes");
  CHECK_FALSE(reader.next());
}

TEST_CASE("endless input is refused") {
  CHECK_FAILS(read_trees("/dev/zero"), "expected UTF-8 text");
  Tensor table({1, 2});
  CHECK_FAILS(read_word_vectors("/dev/zero", Vocabulary({"a"}), table), "expected UTF-8 text");
  Endless letters("(1 ", "x");
  std::istream word(&letters);
  CHECK_FAILS(TreeReader(word, "in").next(), "found a token of over");
  Endless source("# ", "a comment that goes on ");
  std::istream stream(&source);
  CHECK_FAILS(TreeReader(stream, "in").next(),
              "in:1: found a tree or line of over 268435456 bytes");
}

}  // namespace
}  // namespace copse
