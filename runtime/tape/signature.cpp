#include "runtime/tape/signature.h"

namespace copse::detail {

Interned SignatureTable::add(Signature&& signature) {
  signature.attributes.dtype = dtype_of(signature.type);
  signatures_.push_back(std::move(signature));
  return {signatures_.last_id(), signatures_.back().type};
}

void SignatureTable::set_key(const SignatureKey::Packed& key, Interned interned) {
  by_key_.emplace(key, interned);
}

void SignatureTable::clear() {
  signatures_.clear();
  recycle(by_key_);
  word_lists_.clear();
}

}  // namespace copse::detail
