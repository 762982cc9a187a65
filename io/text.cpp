#include "io/text.h"

#include <algorithm>

#include <fmt/format.h>
#include <utf8.h>

namespace copse::detail {

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
}

void split_at_spaces(std::string_view text, std::vector<std::string_view>& fields) {
  fields.clear();
  for (text = trim(text); !text.empty();) {
    const auto length = std::ranges::find_if(text, is_space) - text.begin();
    fields.push_back(text.substr(0, length));
    text = trim(text.substr(length));
  }
}

std::optional<std::size_t> find_invalid_utf8(std::string_view text) {
  const std::size_t offset = utf8::find_invalid(text.begin(), text.end()) - text.begin();
  return offset < text.size() ? std::optional(offset) : std::nullopt;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kShown = 100, kLongestCharacter = 4;
  std::string shown;
  while (!text.empty() && shown.size() < kShown) {
    const auto byte = static_cast<unsigned char>(text.front());
    const char* next = text.data();
    if (byte < ' ' || byte == 0x7F || find_invalid_utf8(text.substr(0, kLongestCharacter)) == 0) {
      shown += fmt::format("\\x{:02X}", byte);
      ++next;
    } else {
      utf8::unchecked::next(next);
      shown.append(text.data(), next);
    }
    text.remove_prefix(next - text.data());
  }
  return fmt::format("'{}{}'", shown, text.empty() ? "" : "...");
}

}  // namespace copse::detail
