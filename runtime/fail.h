#pragma once

#include <string_view>

#include <fmt/core.h>

#include <copse/shape.h>

template <>
struct fmt::formatter<copse::Shape> : fmt::formatter<fmt::string_view> {
  template <class Context>
  auto format(const copse::Shape& shape, Context& context) const {
    return fmt::format_to(context.out(), "{}", copse::to_string(shape));
  }
};

namespace copse::detail {

[[noreturn]] void throw_error(std::string_view where, fmt::string_view format,
                              fmt::format_args args);

/// Throws `Error` with the message "where: what". `where` is an operation, or a file and line.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view where,
                                                 fmt::format_string<const Args&...> what,
                                                 const Args&... args) {
  throw_error(where, what, fmt::make_format_args(args...));
}

}  // namespace copse::detail
