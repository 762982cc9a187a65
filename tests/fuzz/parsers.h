#pragma once

// Each parser on arbitrary bytes. It may refuse them with `Error`. Anything else that it throws is
// a fault, as is a result that breaks a promise, for which these throw `std::logic_error`.

#include <string_view>

namespace copse::fuzz {

/// These return whether anything was accepted.
bool trees(std::string_view bytes);
bool vectors(std::string_view bytes);
bool checkpoints(std::string_view bytes);
/// The bytes are the description of an exported model's cells, which are then run.
bool models(std::string_view bytes);

}  // namespace copse::fuzz
