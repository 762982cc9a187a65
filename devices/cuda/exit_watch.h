#pragma once

#include <atomic>
#include <cstdlib>

namespace copse::detail::cuda {

/// Tells whether a library's exit handlers may have run. NVIDIA's libraries shut themselves down in
/// such handlers, and a static `Executor` that is older than they are is destroyed after them. To
/// call them then is undefined, so it leaves its handles for the system to free.
///
/// Handlers run in the reverse order of their registration. So one that is registered just after a
/// library has started runs before the library's own.
class ExitWatch {
 public:
  /// Call it each time a library has been started.
  static void arm() {
    std::atexit([] { flag() = true; });
  }
  static bool exiting() { return flag(); }

 private:
  static std::atomic<bool>& flag() {
    static std::atomic<bool> exiting = false;
    return exiting;
  }
};

}  // namespace copse::detail::cuda
