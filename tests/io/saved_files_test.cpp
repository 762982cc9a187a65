#include <string>
#include <string_view>
#include <vector>

#include <copse/tree_reader.h>

#include "tests/io/gzip.h"
#include "tests/io/tree_text.h"
#include "tests/support/errors.h"

namespace copse {

namespace {

/// Two trees in each format, the first of them over several lines.
std::vector<std::string> samples(const std::string& word) {
  return {
      "(S\n (N " + word + "))\n(V go)\n",
      "{\"label\": \"S\",\n \"children\": [{\"word\": \"" + word + "\"}]}\n{\"word\": \"go\"}\n",
      "# text\n" + conllu_line("1", word, "N", "2") + conllu_line("2", "is", "V", "0") + "\n" +
          conllu_line("1", "go", "V", "0")};
}

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char& c : text) result += c == from ? to : std::string_view(&c, 1);
  return result;
}

}  // namespace

TEST_CASE("the way a file was saved changes nothing") {
  for (const std::string& text : samples("we")) {
    CAPTURE(text);
    const std::string expected = outlines(text);
    REQUIRE(trees_in(text).size() == 2);
    const std::string marked = "\xEF\xBB\xBF" + text;
    CHECK(outlines(marked) == expected);
    CHECK(trees_in(repeated(marked + "\n", 2)).size() == 4);
    CHECK(outlines(replaced(text, '\n', "\r\n")) == expected);
    CHECK(outlines(replaced(text, '\n', "\r")) == expected);
    CHECK(outlines(replaced(text, '\n', " \t\n")) == expected);
    CHECK(outlines(replaced(text, ' ', "\t")) == expected);
    CHECK(outlines("\n \n" + text + "\n\t\n\n") == expected);
    CHECK(outlines(text.substr(0, text.size() - 1)) == expected);
  }
}

TEST_CASE("CRLF counts as one line, wherever a read happens to end") {
  CHECK_FAILS(outlines(repeated("(1 a)\r\n", 10'000) + "()"), "in:10001: found ')'");
}

TEST_CASE("only ASCII white space ends a word") {
  // The last byte of "à" is that of a Latin-1 no-break space.
  for (const char* word : {"naïve", "voilà", "映画", "🎬", "8\u00A01/2", "\u00A0", "a\u2028b"}) {
    for (const std::string& text : samples(word)) CHECK(trees_in(text).at(0)[0].word == word);
  }
}

TEST_CASE("text that is not UTF-8 is refused with its line") {
  CHECK_FAILS(outlines("(1\n caf\xE9)"), "in:2: found byte 0xE9, expected UTF-8 text");
  for (const char* word : {"\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    for (const std::string& text : samples(word)) CHECK_FAILS(outlines(text), "expected UTF-8");
  }
}

TEST_CASE("a file that is not text is refused with its first bytes, even when skipping") {
  using namespace std::string_literals;
  const auto read = [](const std::string& bytes) {
    return trees_in(bytes, {.on_invalid = [](const Error&) {}});
  };
  const std::string little_endian = "(\0a\0 \0b\0)\0"s;
  const std::string big_endian = "\0(\0a\0 \0b\0)"s;
  CHECK_FAILS(read("\xFF\xFE" + little_endian),
              R"(in:1: found the bytes '\xFF\xFE(\x00' at the start, expected UTF-8 text)");
  CHECK_FAILS(read("\xFE\xFF" + big_endian), R"('\xFE\xFF\x00(')");
  CHECK_FAILS(read(little_endian), R"('(\x00a\x00')");
  CHECK_FAILS(read(big_endian), R"('\x00(\x00a')");
  CHECK_FAILS(read("\xFF\xFE\0\0(\0\0\0"s), R"('\xFF\xFE\x00\x00')");
  CHECK_FAILS(read("\x1F\x8B\x08"), R"('\x1F\x8B\x08')");
  CHECK_FAILS(read("PK\x03\x04"), R"('PK\x03\x04')");
}

TEST_CASE("a gzipped file gives what the plain one does, and a damaged one is refused") {
  const TempDir directory;
  for (const std::string& text : samples("we")) {
    const std::string many = repeated(text + "\n", 2000);
    CHECK(read_trees(write_gzipped(directory / "in", many)) == trees_in(many));
    const std::string packed = read_file(directory / "in");
    CHECK(read_trees(write_file(directory / "in", packed + packed)).size() == 8000);

    const ReadOptions skipping{.on_invalid = [](const Error&) {}};
    write_file(directory / "in", packed.substr(0, packed.size() - 20));
    CHECK_FAILS(read_trees(directory / "in", skipping), "cannot read: unexpected end of file");
    std::string wrong_checksum = packed;
    ++wrong_checksum[packed.size() - 6];
    write_file(directory / "in", wrong_checksum);
    CHECK_FAILS(read_trees(directory / "in", skipping), "cannot read: incorrect data check");
  }
}

}  // namespace copse
