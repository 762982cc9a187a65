#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace tree_lstm {

/// The values of a setting, by the names that command lines and checkpoints use. Like
/// `samples::Range`, it parses text or says why it cannot.
template <class Value, std::size_t Count>
struct Choices {
  using Entry = std::pair<std::string_view, Value>;

  std::array<Entry, Count> entries;

  std::optional<Value> parse(std::string_view name) const {
    const auto found = std::ranges::find(entries, name, &Entry::first);
    if (found == entries.end()) return std::nullopt;
    return found->second;
  }

  std::string error_message(std::string_view name) const {
    return fmt::format("found '{}', expected one of {}", name, names());
  }

  std::string_view name_of(const Value& value) const {
    return std::ranges::find(entries, value, &Entry::second)->first;
  }

  /// All the names, as in `infer|train`.
  std::string names() const {
    std::string text;
    for (const Entry& entry : entries) text.append(text.empty() ? "" : "|").append(entry.first);
    return text;
  }
};

}  // namespace tree_lstm
