#pragma once

#include <array>
#include <cstdint>

#include "runtime/support/portable.h"

namespace copse::detail {

using PhiloxBlock = std::array<std::uint32_t, 4>;

/// The counter-based generator Philox4x32-10 (Salmon et al., 2011): 128 random bits that depend on
/// nothing but a counter and a key. So any thread or GPU can draw any part of a sequence.
COPSE_PORTABLE PhiloxBlock philox(PhiloxBlock counter, std::uint32_t key_low,
                                  std::uint32_t key_high) {
  const auto high = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32U); };
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  std::uint32_t a = counter[0], b = counter[1], c = counter[2], d = counter[3];
  // Unrolled, so that a caller's loop over counters can be vectorised.
#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * a;
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * c;
    a = high(second) ^ b ^ key_low;
    b = low(second);
    c = high(first) ^ d ^ key_high;
    d = low(first);
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return {a, b, c, d};
}

}  // namespace copse::detail
