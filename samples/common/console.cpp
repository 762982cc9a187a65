#include "samples/common/console.h"

#include <cerrno>
#include <cstdio>
#include <iostream>
#include <system_error>

namespace samples {

void print(std::string_view text) {
  if (text.empty()) return;
  if (std::fwrite(text.data(), text.size(), 1, stdout) != 1 || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

void note(std::string_view line) { std::cerr << line << '\n'; }

}  // namespace samples
