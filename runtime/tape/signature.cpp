#include "runtime/tape/signature.h"

namespace copse::detail {

Interned SignatureTable::add(Signature&& signature) {
  signature.attributes.dtype = dtype_of(signature.type);
  signatures_.push_back(std::move(signature));
  return {signatures_.last_id(), signatures_.back().type};
}

void SignatureTable::set_key(const SignatureKey::Packed& key, Interned interned) {
  by_key_.emplace(key, interned);
  recent_[slot_for(key)] = {key, interned};
}

const Interned* SignatureTable::find_and_remember(SignatureKey::Packed key) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  recent_[slot_for(key)] = {key, found->second};
  return &found->second;
}

void SignatureTable::clear() {
  signatures_.clear();
  recycle(by_key_);
  for (Recent& recent : recent_) recent.key.first = kNoKey;
  word_lists_.clear();
}

}  // namespace copse::detail
