#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/support/flat_array.h"
#include "runtime/support/flat_map.h"
#include "runtime/tape/types.h"

namespace copse::detail {

/// The elements of all of a tape's `Op::input` nodes, end to end. An input is known by where it
/// starts, so two that share their place are repeats, and so is what is computed from them alike.
class Inputs {
 public:
  /// Copies elements to the end, and returns where they start.
  std::uint32_t add(std::span<const std::byte> bytes, DType dtype);
  /// Likewise, unless an earlier call had the same type and the same bits.
  std::uint32_t find_or_add(std::span<const std::byte> bytes, ValueType type);

  std::span<const float> floats() const { return {floats_.data(), floats_.size()}; }
  /// Drops the floats from `size` on. The others stay, but are not found again.
  void truncate(std::size_t size);

 private:
  struct Entry {
    std::uint32_t start;
    ValueType type;
    /// For a large input: whether it and the others with its glance are listed by all their bytes.
    bool is_contested = false;
  };

  std::span<const std::byte> bytes_at(std::uint32_t start, std::size_t count) const {
    return {reinterpret_cast<const std::byte*>(&floats_[start]), count};
  }
  std::uint32_t find_or_add(std::span<const std::byte> bytes, ValueType type, std::uint64_t hash);

  FlatArray<float> floats_;
  FlatMap<std::uint64_t, Entry> by_hash_;
  /// Large inputs, by a hash of a few of their bytes. Most differ there, and are read no further.
  FlatMap<std::uint64_t, Entry> by_glance_;
};

}  // namespace copse::detail
