#pragma once

#include <cstdint>
#include <utility>

#include <tsl/robin_map.h>

namespace copse::detail {

/// Two words as one, for the key of a map.
constexpr std::uint64_t pack_words(std::uint32_t high, std::uint32_t low) {
  return std::uint64_t{high} << 32U | low;
}

/// Spreads small integers over all bits, which the tables' power-of-two sizes need.
struct WordHash {
  static constexpr std::uint64_t mix(std::uint64_t state, std::uint64_t word) {
    const std::uint64_t product = (state ^ word) * 0x9E3779B97F4A7C15U;
    return product ^ (product >> 32U);
  }

  std::size_t operator()(std::uint64_t word) const { return mix(0, word); }
  std::size_t operator()(const void* address) const {
    return mix(0, reinterpret_cast<std::uintptr_t>(address));
  }
  template <class First, class Second>
  std::size_t operator()(const std::pair<First, Second>& words) const {
    return mix((*this)(words.first), words.second);
  }
};

/// An open-addressing map that keeps its memory when cleared.
template <class Key, class Value, class Hash = WordHash>
using FlatMap = tsl::robin_map<Key, Value, Hash>;

/// Empties a map. Clearing visits every slot, so a map that one large graph has stretched is
/// replaced rather than left to slow all the small ones after it.
template <class Map>
void recycle(Map& map) {
  if (map.bucket_count() > 16 * map.size() + 64) {
    map = Map();
  } else if (!map.empty()) {
    map.clear();
  }
}

}  // namespace copse::detail
