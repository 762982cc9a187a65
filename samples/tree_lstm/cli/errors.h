#pragma once

#include <stdexcept>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <copse/error.h>

namespace tree_lstm {

/// A command line that makes no sense, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws an error that starts, like the library's, with the place at fault.
template <class... Arguments>
[[noreturn]] void fail(std::string_view where, fmt::format_string<Arguments...> format,
                       Arguments&&... arguments) {
  throw copse::Error(
      fmt::format("{}: {}", where, fmt::format(format, std::forward<Arguments>(arguments)...)));
}

/// Calls `function`, and puts `where` in front of any error that it throws.
template <class Function>
auto with_error_context(std::string_view where, Function function) {
  try {
    return function();
  } catch (const copse::Error& error) {
    fail(where, "{}", error.what());
  }
}

}  // namespace tree_lstm
