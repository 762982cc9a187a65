#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

namespace copse::detail {

/// Parsing and destroying a value do not recurse. Copying, comparing and printing one do, so they
/// are not for values that came from a file.
using Json = nlohmann::json;

/// What a parser's exception says, without its code, position and echo of the input.
std::string json_reason(const Json::exception& error);

/// Parses `text`, or throws `Error` starting with `where`. `expected` names what it should hold.
Json read_json(std::string_view text, std::string_view where, std::string_view expected);

/// Throws `Error` starting with `where` unless `text` is valid UTF-8, as JSON requires. `what`
/// describes the text in the message, as in "the tensor name".
void check_utf8(std::string_view text, std::string_view where, std::string_view what);

}  // namespace copse::detail
