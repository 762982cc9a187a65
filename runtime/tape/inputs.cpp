#include "runtime/tape/inputs.h"

#include <algorithm>
#include <bit>
#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/support/buffer.h"
#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

/// A hash of the type, and of four words from the first to the last.
std::uint64_t glance_at(std::span<const std::byte> bytes, ValueType type) {
  std::uint64_t hash = pack_words(type.id.index(), type.extent);
  if (bytes.empty()) return hash;
  const std::size_t last = bytes.size() / sizeof(float) - 1;
  for (const std::size_t position : {std::size_t{0}, last / 4, last / 2 + last % 2, last}) {
    std::uint32_t word = 0;
    std::memcpy(&word, &bytes[position * sizeof word], sizeof word);
    hash = std::rotl(hash, 13) + word;
  }
  return hash;
}

}  // namespace

std::uint32_t Inputs::add(std::span<const std::byte> bytes, DType dtype) {
  const std::size_t gap = bytes.empty() ? 1 : 0;  // So that even an empty one has its own start.
  const std::size_t offset = round_up(floats_.size(), floats_per_element(dtype));
  const std::size_t end = offset + bytes.size() / sizeof(float) + gap;
  if (end > Shape::kMaxSize) fail("input", "one graph holds at most 8 GiB of inputs");
  floats_.extend(end - floats_.size());
  std::copy_n(bytes.data(), bytes.size(), reinterpret_cast<std::byte*>(&floats_[offset]));
  return narrow(offset);
}

[[gnu::always_inline]] inline bool Inputs::claim_or_match(Entry& entry,
                                                          std::span<const std::byte> bytes,
                                                          ValueType type) {
  if (entry.type.id == kNone) {
    entry = {add(bytes, dtype_of(type.id)), type};
    return true;
  }
  return entry.type == type &&
         (bytes.empty() || std::memcmp(bytes.data(), &floats_[entry.start], bytes.size()) == 0);
}

std::uint32_t Inputs::find_or_add(std::span<const std::byte> bytes, ValueType type) {
  const std::uint64_t glance = glance_at(bytes, type);
  if (Entry& first = by_glance_[glance]; claim_or_match(first, bytes, type)) return first.start;
  Entry& entry = by_hash_[XXH3_64bits(bytes.data(), bytes.size()) ^ glance];
  // Of two different inputs with one hash, only the first is found again.
  return claim_or_match(entry, bytes, type) ? entry.start : add(bytes, dtype_of(type.id));
}

void Inputs::truncate(std::size_t size) {
  floats_.truncate(size);
  recycle(by_hash_);
  recycle(by_glance_);
}

}  // namespace copse::detail
