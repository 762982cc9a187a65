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
    std::uint32_t start = 0;
    ValueType type{kNone};
  };

  /// Fills in an entry that is new. Returns whether it is then of this input.
  bool claim_or_match(Entry& entry, std::span<const std::byte> bytes, ValueType type);

  FlatArray<float> floats_;
  /// The first input with each hash of a few bytes. Most differ there, and are read no further.
  FlatMap<std::uint64_t, Entry> by_glance_;
  FlatMap<std::uint64_t, Entry> by_hash_;  // The others, by a hash of all their bytes.
};

}  // namespace copse::detail
