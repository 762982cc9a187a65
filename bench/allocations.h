#pragma once

#include <cstdint>

namespace bench {

/// How often any thread has called `operator new`, which linking this replaces.
std::int64_t allocation_count();

}  // namespace bench
