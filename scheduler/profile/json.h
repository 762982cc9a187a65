#pragma once

#include <string>

#include <nlohmann/json.hpp>

#include <copse/profile.h>

namespace copse::detail {

using OrderedJson = nlohmann::ordered_json;

OrderedJson profile_as_json(const Profile& profile);
/// With U+FFFD for each byte that is not part of a character.
std::string dump(const OrderedJson& json);

}  // namespace copse::detail
