#pragma once

#include <cstdint>

namespace bench {

/// Does nothing but independent multiply-adds on the widest vectors that this processor has, for
/// some microseconds. Returns the number of floating-point operations.
std::int64_t saturate_multiply_add();

}  // namespace bench
