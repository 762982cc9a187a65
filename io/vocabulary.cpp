#include <utility>

#include <copse/vocabulary.h>

#include "io/json.h"
#include "io/text.h"
#include "runtime/support/fail.h"

namespace copse {

using detail::fail;
using detail::Json;

Vocabulary::Vocabulary(std::vector<std::string> words)
    : Vocabulary(std::move(words), "vocabulary") {}

Vocabulary::Vocabulary(std::vector<std::string> words, std::string_view source)
    : words_(std::move(words)) {
  indices_.reserve(words_.size());
  for (Index index = 0; index < size(); ++index) {
    const auto [entry, is_new] = indices_.emplace(words_[index], index);
    if (!is_new) {
      fail(source, "found {} at both {} and {}, expected distinct words",
           detail::quote(words_[index]), entry->second, index);
    }
  }
}

Vocabulary Vocabulary::from_json(std::string_view json, std::string_view source) {
  Json array = detail::read_json(json, source, "an array of strings");
  if (!array.is_array()) {
    fail(source, "found a JSON {}, expected an array of strings", array.type_name());
  }
  std::vector<std::string> words;
  for (Json& word : array) {
    if (!word.is_string()) {
      fail(source, "found a JSON {} at {}, expected a string", word.type_name(), words.size());
    }
    words.push_back(std::move(word.get_ref<std::string&>()));
  }
  return {std::move(words), source};
}

std::string Vocabulary::to_json() const {
  for (const std::string& word : words_) detail::check_utf8(word, "vocabulary", "the word");
  return Json(words_).dump();
}

Index Vocabulary::add(std::string_view word) {
  if (const auto index = find(word)) return *index;
  const Index index = size();
  words_.emplace_back(word);
  try {
    indices_.emplace(words_.back(), index);
  } catch (...) {
    words_.pop_back();
    throw;
  }
  return index;
}

std::optional<Index> Vocabulary::find(std::string_view word) const {
  const auto entry = indices_.find(word);
  if (entry == indices_.end()) return std::nullopt;
  return entry->second;
}

const std::string& Vocabulary::operator[](Index index) const {
  if (index < 0 || index >= size()) {
    fail("vocabulary", "index {} is outside a vocabulary of {}", index, size());
  }
  return words_[index];
}

}  // namespace copse
