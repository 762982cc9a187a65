#include "runtime/tape/signature.h"

#include <numeric>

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

std::size_t SignatureTable::ListHash::operator()(const Words& words) const {
  return std::accumulate(words.begin(), words.end(), std::uint64_t{words.size()}, WordHash::mix);
}

WordListId SignatureTable::intern(const Words& words) {
  return word_lists_.try_emplace(words, word_lists_.size()).first->second;
}

void SignatureTable::clear() {
  signatures_.clear();
  recycle(by_key_);
  recycle(word_lists_);
}

}  // namespace copse::detail
