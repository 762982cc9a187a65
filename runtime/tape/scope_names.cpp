#include "runtime/tape/scope_names.h"

namespace copse::detail {

ScopeId ScopeNames::find_or_add(ScopeId outer, std::string_view name) {
  constexpr std::size_t kLongestPath = 200;
  const auto& inner = scopes_[outer].inner;
  if (const auto found = inner.find(name); found != inner.end()) return found->second;
  if (size() == kMostScopes) scopes_.push_back({"(further scopes)"});
  if (size() > kMostScopes) return ScopeId(kMostScopes);

  const ScopeId id = scopes_.end_id();
  scopes_.push_back(
      {shortened((outer == kOutermostScope ? "" : path(outer) + '/').append(name), kLongestPath)});
  scopes_[outer].inner.emplace(name, id);
  return id;
}

std::string shortened(std::string_view text, std::size_t most_bytes) {
  constexpr std::string_view kEllipsis = "...";
  if (text.size() <= most_bytes) return std::string(text);
  std::size_t end = most_bytes - kEllipsis.size();
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) --end;
  return std::string(text.substr(0, end)).append(kEllipsis);
}

}  // namespace copse::detail
