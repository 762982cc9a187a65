#include <string>
#include <vector>

#include <copse/word_vectors.h>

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

TEST_CASE("bad word vectors are reported with their line") {
  using namespace std::string_literals;
  CHECK_FAILS(table_from("a 1 2\nb 3\n"), "in:2: found a vector of width 1 for 'b', expected 2");
  CHECK_FAILS(table_from("a 1 2 3\n"), "in:1: found a vector of width 3 for 'a', expected 2");
  CHECK_FAILS(table_from("5 300\n"), "in:1: found a header for vectors of width 300, expected 2");
  CHECK_FAILS(table_from("a 1 0,5\n"), "in:1: found '0,5', expected a finite float32 number");
  CHECK_FAILS(table_from("a 1 nan\n"), "found 'nan'");
  CHECK_FAILS(table_from("a 1 1e39\n"), "found '1e39'");
  CHECK_FAILS(table_from("\n"), "found an empty file");
  CHECK_FAILS(table_from("\xFF\xFEz\0"s), "found UTF-16");
  CHECK_FAILS(table_from("1 2\na \0\0\x80?\0\0\0@\n"s), "in:2: found binary word2vec");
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
