#pragma once

#include <string_view>

#include <fmt/format.h>

#include <copse/dtype.h>
#include <copse/shape.h>

#include "runtime/support/id.h"

namespace copse::detail {

/// Lets fmt print a type that has a `to_string`.
struct FormatAsString : fmt::formatter<fmt::string_view> {
  template <class Context>
  auto format(const auto& value, Context& context) const {
    return fmt::format_to(context.out(), "{}", copse::to_string(value));
  }
};

}  // namespace copse::detail

template <>
struct fmt::formatter<copse::Shape> : copse::detail::FormatAsString {};
template <>
struct fmt::formatter<copse::IndexList> : copse::detail::FormatAsString {};
template <>
struct fmt::formatter<copse::DType> : copse::detail::FormatAsString {};
template <class Tag>
struct fmt::formatter<copse::detail::Id<Tag>> : fmt::formatter<fmt::string_view> {
  auto format(copse::detail::Id<Tag> id, auto& context) const {
    return fmt::format_to(context.out(), "{}", id.index());
  }
};

namespace copse::detail {

[[noreturn]] void throw_error(std::string_view where, std::string_view what);

/// Throws `Error` with the message "where: what". `where` is an operation, or a file and line.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view where,
                                                 fmt::format_string<const Args&...> what,
                                                 const Args&... args) {
  throw_error(where, fmt::format(what, args...));
}

}  // namespace copse::detail
