#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace copse::detail {

/// ASCII only, whatever the locale: a no-break space belongs to its token.
constexpr bool is_space(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_digit(int c) { return c >= '0' && c <= '9'; }

std::string_view trim(std::string_view text);

/// The offset of the first byte that is not well-formed UTF-8, if there is one.
std::optional<std::size_t> find_invalid_utf8(std::string_view text);

/// The start of `text` in quotes, fit for a message: control and invalid bytes are escaped.
std::string quote(std::string_view text);

/// The number that all of `text` spells, if it does.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

}  // namespace copse::detail
