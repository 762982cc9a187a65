#pragma once

#include <charconv>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <fmt/format.h>

namespace samples {

/// The numbers from `least` up to, but not including, `limit`.
template <class Number>
struct Range {
  Number least = 0;
  Number limit = std::numeric_limits<Number>::max();

  /// The decimal number that all of `text` spells, if it is in the range.
  std::optional<Number> parse(std::string_view text) const {
    Number number{};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, number);
    if (error != std::errc() || stop != end || !(number >= least && number < limit)) return {};
    return number;
  }

  /// Says why `parse` refused `text`.
  std::string error_message(std::string_view text) const {
    Number number{};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, number);
    const bool is_number = stop == end && !text.empty();
    if (is_number && error == std::errc::result_out_of_range && !std::is_integral_v<Number>) {
      return fmt::format("found '{}', which is too large or too small for a {}-bit float", text,
                         8 * sizeof(Number));
    }
    const bool names_limit = limit < std::numeric_limits<Number>::max() ||
                             (is_number && (error != std::errc() || number >= limit));
    return fmt::format("found '{}', expected a {} of at least {}{}", text,
                       std::is_integral_v<Number> ? "whole number" : "number", least,
                       names_limit ? fmt::format(" and below {}", limit) : "");
  }
};

}  // namespace samples
