#pragma once

// The C++ library leaves it to its caller to keep threads apart. Python programs must not be able
// to get that wrong, so the bindings do it: one lock guards all parameters, and a graph refuses a
// second thread (see graph.h).

#include <functional>

#include "python/bindings/module.h"

namespace copse::python {

/// What a call does to parameters, their gradients or an optimizer's state.
enum class Access { read, write };

/// Holds the lock on the parameters. It waits without the GIL, and has that again once it is made.
/// No Python code may run while it lives.
class ParameterLock {
 public:
  explicit ParameterLock(Access access);
  ParameterLock(const ParameterLock&) = delete;
  ParameterLock& operator=(const ParameterLock&) = delete;
  ~ParameterLock();

  /// Whether this thread has one. It can then be in Python code only as a signal's handler.
  static bool is_held();

 private:
  Access access_;
};

/// Runs `action` without the GIL, so it must not touch Python objects.
void without_gil(const std::function<void()>& action);

/// Both of those, for an action with any result.
auto locked(Access access, const auto& action) {
  using Result = decltype(action());
  const ParameterLock lock(access);
  if constexpr (std::is_void_v<Result>) {
    without_gil(action);
  } else {
    std::optional<Result> result;
    without_gil([&] { result.emplace(action()); });
    return std::move(*result);
  }
}

/// For `ExecutorOptions::on_step`. Now and then it runs Python's signal handlers, and cancels the
/// evaluation if one raises, as that of Ctrl-C does.
void check_signals(const StepEvent& event);

/// Calls a Python function, with keywords if there are any.
nb::object call_python(nb::handle function, const nb::tuple& arguments, nb::handle keywords = {});

}  // namespace copse::python
