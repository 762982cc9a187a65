#pragma once

#include <string_view>

namespace samples {

/// Writes results to standard output at once. Throws if they cannot be written.
void print(std::string_view text);

/// Writes a line to standard error.
void note(std::string_view line);

}  // namespace samples
