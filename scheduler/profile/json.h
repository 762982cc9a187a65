#pragma once

#include <string>

namespace copse::detail {

/// With U+FFFD for each byte that is not part of a character.
std::string valid_utf8(const std::string& text);

}  // namespace copse::detail
