#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/support/buffer.h"

namespace copse::detail::cpu {

[[gnu::always_inline]] inline std::uintptr_t address_of(const float* data) {
  return reinterpret_cast<std::uintptr_t>(data);
}

/// Asks for a line in the second-level cache. The address need not be valid.
[[gnu::always_inline]] inline void prefetch_line(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
}

[[gnu::always_inline]] inline void prefetch_floats(const float* first, std::size_t count) {
  const std::uintptr_t start = address_of(first), end = start + count * sizeof(float);
  for (auto line = start - start % kCacheLine; line < end; line += kCacheLine) prefetch_line(line);
}

}  // namespace copse::detail::cpu
