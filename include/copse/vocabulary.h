#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <copse/shape.h>

namespace copse {

/// Numbers distinct strings from 0, in the order they were added. No index is reserved: to have an
/// unknown word, add it first and write `find(word).value_or(0)`.
class Vocabulary {
 public:
  Vocabulary() = default;
  /// Throws if a word occurs twice.
  explicit Vocabulary(std::vector<std::string> words);

  /// Reads a JSON array of distinct strings. Errors start with `source`.
  static Vocabulary from_json(std::string_view json, std::string_view source);
  /// A JSON array of strings. Throws if a word is not UTF-8.
  std::string to_json() const;

  /// The word's index. A new word gets the next one.
  Index add(std::string_view word);
  /// Does not allocate.
  std::optional<Index> find(std::string_view word) const;
  /// Throws when `index` is out of range. The reference lasts until the next `add`.
  const std::string& operator[](Index index) const;
  Index size() const { return std::ssize(words_); }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  Vocabulary(std::vector<std::string> words, std::string_view source);

  std::vector<std::string> words_;
  std::unordered_map<std::string, Index, Hash, std::equal_to<>> indices_;
};

}  // namespace copse
