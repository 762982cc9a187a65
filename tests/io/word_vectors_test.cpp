#include <string>
#include <vector>

#include <copse/word_vectors.h>

#include "tests/io/gzip.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace copse {

namespace {

using Values = std::vector<float>;

/// The table of width 2 for `words`, filled with 9 and then read from a file that holds `text`.
Values table_from(const std::string& text, const std::vector<std::string>& words = {"a", "b"}) {
  const TempDir directory;
  Tensor table({words.size(), 2}, Values(words.size() * 2, 9));
  read_word_vectors(write_file(directory / "in", text), Vocabulary(words), table);
  return std::move(table).values();
}

}  // namespace

TEST_CASE("word vectors load with or without a header") {
  CHECK(table_from("b 3 4\na 1 2\n") == Values{1, 2, 3, 4});
  CHECK(table_from("2 2\nb 3 4\na 1 2\n") == Values{1, 2, 3, 4});
  CHECK(table_from("400000 2\nb 3 4\n") == Values{9, 9, 3, 4});
}

TEST_CASE("the first vector of each known word counts") {
  const TempDir directory;
  const auto path = write_file(directory / "in", "7 5\nb 1\nB 2\nb 3\n");
  Tensor table({3, 1}, {9, 9, 9});
  CHECK(read_word_vectors(path, Vocabulary({"a", "b", "7"}), table) == 2);
  CHECK(table == Tensor({3, 1}, {9, 1, 5}));
}

TEST_CASE("word vectors load however the file was saved") {
  CHECK(table_from("\xEF\xBB\xBF"
                   "2 2\r\na 1 2 \r\n\r\nb\t3\t4") == Values{1, 2, 3, 4});
  CHECK(table_from("a +1 -.5\nb 2.5E1 1e-60\n") == Values{1, -0.5F, 25, 0});
}

TEST_CASE("the word of a vector may hold spaces") {
  CHECK(table_from("2 2\n8\u00A01/2 1 2\n. . . 3 4\n", {"8\u00A01/2", ". . ."}) ==
        Values{1, 2, 3, 4});
}

TEST_CASE("an odd word costs no other word its vector") {
  CHECK(table_from("3 2\na 1 2 \n  5 6 \nb 3 4 \n") == Values{1, 2, 3, 4});
  CHECK(table_from("a 1 2\n  5 6\n", {"a", " "}) == Values{1, 2, 5, 6});
  CHECK(table_from("2 2\n100 000 3 4\na 1 2\n", {"a", "100 000"}) == Values{1, 2, 3, 4});
  CHECK(table_from("a 1 2\ncaf\xE9 3 4\n", {"a", "caf\xE9"}) == Values{1, 2, 3, 4});
  CHECK_FAILS(table_from("2 2\na 1 2 3\nb 4 5 6\n"), "in:2: found a vector of width 3 for 'a'");
}

TEST_CASE("a word behind a byte-order mark stands in only for a word that has no line") {
  const std::string mark = "\xEF\xBB\xBF";
  CHECK(table_from("2 2\n" + mark + "a 7 7\na 1 2\n" + mark + "b 3 4\n") == Values{1, 2, 3, 4});
}

TEST_CASE("word vectors may be gzipped") {
  const TempDir directory;
  Tensor table({1, 2});
  read_word_vectors(write_gzipped(directory / "in.gz", "1 2\na 1 2\n"), Vocabulary({"a"}), table);
  CHECK(table == Tensor({1, 2}, {1, 2}));
}

TEST_CASE("a vocabulary can take on a file's other words") {
  const TempDir directory;
  const auto path = write_file(directory / "in", "c 3\nb 2\ncaf\xE9 5\nc 6\nd 4\ne 7\n");
  Vocabulary words({"a", "b"});
  Tensor table({2, 1}, {9, 9});
  CHECK(extend_with_word_vectors(path, words, table, 2) == 1);
  CHECK(words.to_json() == Vocabulary({"a", "b", "c", "d"}).to_json());
  CHECK(table == Tensor({4, 1}, {9, 2, 3, 4}));
  CHECK_FAILS(extend_with_word_vectors(write_file(path, "f 1\ng x\n"), words, table), "in:2:");
  CHECK(words.size() == 4);
}

TEST_CASE("bad word vectors are reported with their line") {
  using namespace std::string_literals;
  CHECK_FAILS(table_from("a 1 2\nb 3\n"), "in:2: found a vector of width 1 for 'b', expected 2");
  CHECK_FAILS(table_from("a 1 2 3\n"), "in:1: found a vector of width 3 for 'a', expected 2");
  CHECK_FAILS(table_from("5 300\n"), "in:1: found a header for vectors of width 300, expected 2");
  CHECK_FAILS(table_from("a 1 0,5\n"), "in:1: found '0,5', expected a finite float32 number");
  CHECK_FAILS(table_from("a 1 nan\n"), "found 'nan'");
  CHECK_FAILS(table_from("a 1 1e39\n"), "found '1e39'");
  CHECK_FAILS(table_from("\n"), "found an empty file");
  CHECK_FAILS(table_from("\xFF\xFEz\0"s), R"(in:1: found the bytes '\xFF\xFEz\x00')");
  CHECK_FAILS(table_from("1 2\na \0\0\x80?\0\0\0@\n"s),
              R"(in:2: found '\x00\x00\x80?\x00\x00\x00@')");
}

TEST_CASE("a header is not taken for a vector of one value") {
  const TempDir directory;
  Tensor table({1, 1});
  const auto read = [&](const std::string& text) {
    return read_word_vectors(write_file(directory / "in", text), Vocabulary({"3"}), table);
  };
  CHECK(read("3 2\na 1\n") == 1);
  CHECK_FAILS(read("3 2\na 1 2\n"), "in:2: found a vector of width 2 for 'a', expected 1");
}

TEST_CASE("a failed read of word vectors leaves the table untouched") {
  const TempDir directory;
  const auto path = write_file(directory / "in", "a 1 2\nb 3 x\n");
  Tensor table({3, 2});
  CHECK_FAILS(read_word_vectors(path, Vocabulary({"a", "b", "c"}), table), "in:2: found 'x'");
  CHECK_FAILS(read_word_vectors(path, Vocabulary(), table), "shape [3, 2], expected [0, width]");
  CHECK(table == Tensor({3, 2}));
}

}  // namespace copse
