#pragma once

#include <utility>

namespace copse::detail {

/// The friend through which the library reaches the private parts of its public classes.
struct Access {
  template <class Public>
  static const auto& state(const Public& handle) {
    return handle.state_;
  }

  template <class Public, class... Arguments>
  static Public make(Arguments&&... arguments) {
    return Public(std::forward<Arguments>(arguments)...);
  }
};

/// The shared pointer behind a `Parameter`, an `Executor` or a `Communicator`.
const auto& state_of(const auto& handle) { return Access::state(handle); }

}  // namespace copse::detail
