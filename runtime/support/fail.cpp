#include "runtime/support/fail.h"

#include <copse/error.h>

namespace copse::detail {

void throw_error(std::string_view where, fmt::string_view format, fmt::format_args args) {
  throw Error(fmt::format("{}: {}", where, fmt::vformat(format, args)));
}

}  // namespace copse::detail
