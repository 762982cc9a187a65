#include "io/json.h"

#include "io/text.h"
#include "runtime/support/fail.h"

namespace copse::detail {

std::string json_reason(const Json::exception& error) {
  // A full message looks like "[json.exception.parse_error.101] parse error at line 1, column 2:
  // syntax error while parsing value - invalid literal; last read: 'x'".
  std::string_view reason = error.what();
  reason = reason.substr(0, reason.find("; last read"));
  for (const std::string_view lead : {"] ", " - "}) {
    const std::size_t start = reason.find(lead);
    if (start != std::string_view::npos) reason.remove_prefix(start + lead.size());
  }
  constexpr std::size_t kLongest = 120;
  return std::string(reason.substr(0, kLongest));
}

Json read_json(std::string_view text, std::string_view where, std::string_view expected) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    fail(where, "found invalid JSON ({}), expected {}", json_reason(error), expected);
  }
}

void check_utf8(std::string_view text, std::string_view where, std::string_view what) {
  if (const auto offset = find_invalid_utf8(text)) {
    fail(where, "found byte 0x{:02X} in {} {}, expected UTF-8 text",
         static_cast<unsigned char>(text[*offset]), what, quote(text));
  }
}

}  // namespace copse::detail
