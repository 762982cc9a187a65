#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace copse::detail {

using ScopeId = std::uint32_t;

/// The scopes that a tape has seen, in any of its graphs. Scope 0 is the outermost, with no name.
class ScopeNames {
 public:
  /// Beyond `kMostScopes`, new ones are all one.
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

  std::vector<Entry> scopes_{1};
};

/// `text`, or as much as fits `most_bytes` with an ellipsis, never cutting a UTF-8 character.
std::string shortened(std::string_view text, std::size_t most_bytes);

}  // namespace copse::detail
