#include "runtime/tape/inputs.h"

#include <algorithm>
#include <array>
#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/support/buffer.h"
#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

/// An input of more bytes than a glance takes is large.
constexpr std::size_t kGlancePieces = 8, kPieceBytes = 16;

std::uint64_t hash_of(std::span<const std::byte> bytes, ValueType type) {
  return XXH3_64bits(bytes.data(), bytes.size()) ^
         WordHash::mix(bytes.size(), pack_words(type.id.index(), type.extent));
}

std::uint64_t glance_at(std::span<const std::byte> bytes, ValueType type) {
  std::array<std::byte, kGlancePieces * kPieceBytes> pieces;
  const std::size_t step = (bytes.size() - kPieceBytes) / (kGlancePieces - 1);
  for (std::size_t i = 0; i < kGlancePieces; ++i) {
    std::memcpy(&pieces[i * kPieceBytes], &bytes[i * step], kPieceBytes);
  }
  return hash_of(pieces, type);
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

std::uint32_t Inputs::find_or_add(std::span<const std::byte> bytes, ValueType type) {
  if (bytes.size() > kGlancePieces * kPieceBytes) {
    const std::uint64_t glance = glance_at(bytes, type);
    const auto found = by_glance_.find(glance);
    if (found == by_glance_.end()) {
      return by_glance_.emplace(glance, Entry{add(bytes, dtype_of(type.id)), type})
          .first->second.start;
    }
    if (Entry& first = found.value(); !first.is_contested && first.type == type) {
      by_hash_.emplace(hash_of(bytes_at(first.start, bytes.size()), type), first);
      first.is_contested = true;
    }
  }
  return find_or_add(bytes, type, hash_of(bytes, type));
}

// Of two different inputs with one hash, only the first is found again.
std::uint32_t Inputs::find_or_add(std::span<const std::byte> bytes, ValueType type,
                                  std::uint64_t hash) {
  const auto found = by_hash_.find(hash);
  if (found != by_hash_.end() && found->second.type == type &&
      (bytes.empty() ||
       std::memcmp(bytes.data(), &floats_[found->second.start], bytes.size()) == 0)) {
    return found->second.start;
  }
  const std::uint32_t start = add(bytes, dtype_of(type.id));
  by_hash_.emplace(hash, Entry{start, type});
  return start;
}

void Inputs::truncate(std::size_t size) {
  floats_.truncate(size);
  recycle(by_hash_);
  recycle(by_glance_);
}

}  // namespace copse::detail
