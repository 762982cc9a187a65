#pragma once

#include <initializer_list>
#include <string>

#include <dlfcn.h>

#include "runtime/support/fail.h"

/// Declares a member for a function of the member `library`. NVIDIA's headers rename functions to
/// their current versions, which the second macro picks up.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares that name.
#define COPSE_IMPORT(function) decltype(&::function) function = COPSE_FIND(function)
#define COPSE_FIND(function) library.find<decltype(&::function)>(#function)

namespace copse::detail::cuda {

/// A library that is loaded on demand, so that programs start without it. It is never unloaded.
class SharedLibrary {
 public:
  /// Loads the first of `paths` that it can. Otherwise it throws `missing`, and the reason.
  SharedLibrary(std::initializer_list<std::string> paths, const char* missing) {
    std::string reason;
    for (const std::string& path : paths) {
      handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      if (reason.empty()) reason = dlerror();
    }
    fail("cuda", "{} ({})", missing, reason);
  }

  template <class Function>
  Function find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr) fail("cuda", "a library of NVIDIA's is too old ({})", dlerror());
    return reinterpret_cast<Function>(symbol);
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace copse::detail::cuda
