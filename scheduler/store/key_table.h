#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "runtime/support/flat_map.h"
#include "runtime/support/large_buffer.h"

namespace copse::detail {

/// Where a store has a value.
struct StorePlace {
  static constexpr unsigned kSegmentBits = 20, kOffsetBits = 19, kTypeBits = 23;

  std::uint64_t segment : kSegmentBits;  ///< Its number among all so far, which wraps around.
  std::uint64_t offset : kOffsetBits;    ///< In floats.
  std::uint64_t type : kTypeBits;
  bool was_found : 1;
  bool exists : 1;
};

/// A hash table of places. A large one spends its time waiting for memory, so unlike a `FlatMap` it
/// has four entries to a cache line, and can prefetch one.
class KeyTable {
 public:
  struct Entry {
    std::uint64_t key;
    StorePlace place;
  };
  /// What an entry takes just after the table has grown.
  static constexpr std::size_t kMostBytesPerEntry = sizeof(Entry) * 8 / 3 + 1;

  std::size_t size() const { return size_; }
  void prefetch(std::uint64_t key) const {
    if (size_ > 0) __builtin_prefetch(&entries()[home(key)]);
  }
  /// Null if there is none. It is valid until something is added or erased.
  Entry* find(std::uint64_t key) const {
    Entry* entry = size_ == 0 ? nullptr : &slot_for(key);
    return entry != nullptr && entry->place.exists ? entry : nullptr;
  }
  /// It has no such key, and the place exists.
  void add(const Entry& entry) {
    if (4 * size_ >= 3 * slots_) grow();
    slot_for(entry.key) = entry;
    ++size_;
  }
  /// Later entries move up into the gap, unless that would put them before their home.
  void erase(Entry& entry) {
    std::size_t gap = &entry - entries();
    for (std::size_t i = wrapped(gap + 1); entries()[i].place.exists; i = wrapped(i + 1)) {
      if (wrapped(i - home(entries()[i].key)) < wrapped(i - gap)) continue;
      entries()[std::exchange(gap, i)] = entries()[i];
    }
    entries()[gap].place.exists = false;
    --size_;
  }

 private:
  Entry* entries() const { return static_cast<Entry*>(memory_.data()); }
  std::size_t wrapped(std::size_t slot) const { return slot & (slots_ - 1); }
  /// Keys may differ only in their low bits or only in their high ones, so it mixes twice.
  std::size_t home(std::uint64_t key) const {
    return wrapped(WordHash::mix(WordHash::mix(0, key), 0));
  }
  Entry& slot_for(std::uint64_t key) const {
    std::size_t i = home(key);
    while (entries()[i].place.exists && entries()[i].key != key) i = wrapped(i + 1);
    return entries()[i];
  }

  void grow() {
    KeyTable larger;
    larger.slots_ = std::max<std::size_t>(2 * slots_, 4);
    larger.size_ = size_;
    larger.memory_ = LargeBuffer(larger.slots_ * sizeof(Entry));
    std::uninitialized_value_construct_n(larger.entries(), larger.slots_);
    for (const Entry& entry : std::span(entries(), slots_)) {
      if (entry.place.exists) larger.slot_for(entry.key) = entry;
    }
    *this = std::move(larger);
  }

  LargeBuffer memory_;
  std::size_t slots_ = 0, size_ = 0;
};

}  // namespace copse::detail
