#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace copse::detail {

/// These accept only ASCII, whatever the locale, so that a no-break space stays in its token.
constexpr bool is_space(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_digit(int c) { return c >= '0' && c <= '9'; }

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string_view trim(std::string_view text);
/// Takes the text up to `separator`, and the separator, from the front of `rest`.
std::string_view take_until(std::string_view& rest, char separator);
/// Replaces `fields` by the parts of `text` between white space.
void split_at_spaces(std::string_view text, std::vector<std::string_view>& fields);

/// The offset of the first byte that is not well-formed UTF-8, if there is one.
std::optional<std::size_t> find_invalid_utf8(std::string_view text);

/// The start of `text` in quotes, fit for a message: control and invalid bytes are escaped.
std::string quote(std::string_view text);

/// Parses all of `text` as a number. Empty if it is not one, or has anything after it.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

}  // namespace copse::detail
