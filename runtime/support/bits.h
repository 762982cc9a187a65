#pragma once

// A word as a set of up to 64 numbers.

#include <bit>
#include <cstdint>

namespace copse::detail {

constexpr std::uint64_t bit(std::uint32_t number) { return std::uint64_t{1} << number; }
template <std::uint32_t Count>
constexpr std::uint64_t kLowBits = bit(Count) - 1;
constexpr bool has_bit(std::uint64_t set, std::uint32_t number) {
  return (set >> number & 1U) != 0;
}

/// How many of a set's numbers are less than `number`.
constexpr std::uint32_t bits_below(std::uint64_t set, std::uint32_t number) {
  return std::popcount(set & (bit(number) - 1));
}

/// Calls `visit` with each number of a set, the least first.
template <class Visit>
void for_bits(std::uint64_t set, const Visit& visit) {
  for (; set != 0; set &= set - 1) visit(static_cast<std::uint32_t>(std::countr_zero(set)));
}

}  // namespace copse::detail
