#include "runtime/support/fail.h"

#include <copse/error.h>

namespace copse::detail {

void throw_error(std::string_view where, std::string_view what) {
  throw Error(fmt::format("{}: {}", where, what));
}

}  // namespace copse::detail
