#pragma once

#include <cstdint>
#include <filesystem>

#include <copse/tensor.h>
#include <copse/vocabulary.h>

namespace copse {

/// Streams a GloVe or word2vec text file into `table`, of shape [vocabulary size, width].
/// Overwrites the rows of the words that the file has, and returns how many there were. Of two
/// vectors for one word the first counts. A bad line throws, and leaves `table` untouched.
Index read_word_vectors(const std::filesystem::path& path, const Vocabulary& vocabulary,
                        Tensor& table);

/// The same, but the file's first `most_added` words that the vocabulary lacks are added to it, and
/// their vectors to the table. Words that are not UTF-8 are left out, since they could not be
/// saved.
Index extend_with_word_vectors(const std::filesystem::path& path, Vocabulary& vocabulary,
                               Tensor& table, Index most_added = INT64_MAX);

}  // namespace copse
