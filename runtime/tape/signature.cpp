#include "runtime/tape/signature.h"

namespace copse::detail {

Interned SignatureTable::add(Signature signature) {
  signature.attributes.dtype = dtype_of(signature.type);
  signatures_.push_back(std::move(signature));
  return {signatures_.last_id(), signatures_.back().type};
}

void SignatureTable::set_key(const SignatureKey::Packed& key, Interned interned) {
  by_key_.emplace(key, interned);
}

const Interned* SignatureTable::find(const SignatureKey::Packed& key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : &found->second;
}

// The map's keys have a fixed size, so a list is interned three words at a time, each time together
// with the id of the words before. The chain starts from the list's length, counted down from the
// top of the range, where no real id is.
WordListId SignatureTable::intern(std::span<const std::uint32_t> words) {
  WordListId id(UINT32_MAX - words.size());
  const auto word = [&](std::size_t i) { return i < words.size() ? words[i] : 0; };
  for (std::size_t i = 0; i < words.size(); i += 3) {
    const SignatureKey::Packed key{pack_words(id.index(), word(i)),
                                   pack_words(word(i + 1), word(i + 2))};
    id = word_lists_.try_emplace(key, word_lists_.size()).first->second;
  }
  return id;
}

void SignatureTable::clear() {
  signatures_.clear();
  recycle(by_key_);
  recycle(word_lists_);
}

}  // namespace copse::detail
