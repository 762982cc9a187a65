#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include <copse/word_vectors.h>

#include "io/vector_reader.h"
#include "runtime/support/fail.h"

namespace copse {

namespace {

/// A table, with the rows that a file has replaced or added.
struct FilledTable {
  std::vector<float> values;
  Vocabulary added;
  Index replaced = 0;
};

FilledTable fill_table(const char* where, const std::filesystem::path& path,
                       const Vocabulary& vocabulary, const Tensor& table, Index most_added) {
  const Shape& shape = table.shape();
  if (shape.rank() != 2 || shape[0] != vocabulary.size() || shape[1] == 0) {
    detail::fail(where, "found a table of shape {}, expected [{}, width]", shape,
                 vocabulary.size());
  }
  const Index width = shape[1];
  FilledTable filled{{table.values().begin(), table.values().end()}};

  // A byte-order mark before a word is left from joining two files, or is part of the word. So such
  // a line serves for the plain word only if that has no line of its own.
  enum class Match : std::uint8_t { none, marked, exact };
  std::vector<Match> matches(vocabulary.size());
  detail::VectorReader reader(path, width);
  const auto offer = [&](std::string_view word, Match match) {
    const auto row = vocabulary.find(word);
    if (row && match > matches[*row]) {
      filled.replaced += std::exchange(matches[*row], match) == Match::none ? 1 : 0;
      std::ranges::copy(reader.values(), filled.values.begin() + *row * width);
    }
    return row.has_value();
  };
  while (reader.next()) {
    const std::string_view word = reader.word();
    if (word.starts_with(detail::kByteOrderMark)) {
      offer(word.substr(detail::kByteOrderMark.size()), Match::marked);
    }
    if (offer(word, Match::exact) || filled.added.size() >= most_added) continue;
    if (word.empty() || detail::find_invalid_utf8(word) || filled.added.find(word)) continue;
    filled.added.add(word);
    filled.values.insert(filled.values.end(), reader.values().begin(), reader.values().end());
  }
  return filled;
}

}  // namespace

Index read_word_vectors(const std::filesystem::path& path, const Vocabulary& vocabulary,
                        Tensor& table) {
  const FilledTable filled = fill_table("read_word_vectors", path, vocabulary, table, 0);
  // Copied rather than moved, so that spans of the table stay valid.
  std::ranges::copy(filled.values, table.values().begin());
  return filled.replaced;
}

Index extend_with_word_vectors(const std::filesystem::path& path, Vocabulary& vocabulary,
                               Tensor& table, Index most_added) {
  FilledTable filled = fill_table("extend_with_word_vectors", path, vocabulary, table, most_added);
  Vocabulary words = vocabulary;
  for (Index i = 0; i < filled.added.size(); ++i) words.add(filled.added[i]);
  table = Tensor({words.size(), table.shape()[1]}, std::move(filled.values));
  vocabulary = std::move(words);
  return filled.replaced;
}

}  // namespace copse
