#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "runtime/support/id.h"

namespace copse::detail {

using ScopeId = Id<struct ScopeTag>;
/// What is outside every `Scope`. It has no name.
constexpr ScopeId kOutermostScope{0};

/// The scopes that a tape has seen, in any of its graphs.
class ScopeNames {
 public:
  /// Once there are `kMostScopes`, all further ones share one id, which bounds the profile.
  ScopeId find_or_add(ScopeId outer, std::string_view name);

  std::size_t size() const { return scopes_.size(); }
  /// As in `encoder/attention`.
  const std::string& path(ScopeId id) const { return scopes_[id].path; }

 private:
  static constexpr std::size_t kMostScopes = 1000;

  struct Entry {
    std::string path;
    std::map<std::string, ScopeId, std::less<>> inner;
  };

  IdVector<ScopeId, Entry> scopes_ = IdVector<ScopeId, Entry>(1);
};

/// `text`, or as much as fits `most_bytes` with an ellipsis, never cutting a UTF-8 character.
std::string shortened(std::string_view text, std::size_t most_bytes);

}  // namespace copse::detail
